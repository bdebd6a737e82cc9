for (const form of document.querySelectorAll("form[data-confirm]")) {
  form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
}

const slider = document.querySelector("#frame");
const pictures = [...document.querySelectorAll("img[data-frames]")];
let loading = false;

// One frame at a time, so that a dragged slider doesn't queue up every frame that it passed.
async function showFrame() {
  if (loading) return;
  loading = true;
  const frame = slider?.value ?? 1;
  await Promise.all(pictures.map(async (picture) => {
    const address = picture.dataset.frames + frame;
    if (picture.getAttribute("src") !== address) picture.src = address;
    picture.hidden = await picture.decode().then(() => false, () => true);
    picture.nextElementSibling.hidden = !picture.hidden;
  }));
  loading = false;
  if (slider && slider.value !== frame) showFrame();
}

slider?.addEventListener("input", () => {
  document.querySelector("output").value = slider.value;
  showFrame();
});
showFrame();
