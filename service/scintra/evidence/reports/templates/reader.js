const $ = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const { study, headroom } = document.body.dataset;
const cases = all("template");
const choices = all("[data-answer]");
let record, index, shape, images;

document.forms[0].addEventListener("submit", (event) => {
  event.preventDefault();
  const reader = event.target.reader.value.trim();
  record = { study, reader, scripted: false, answers: cases.map(() => null) };
  withStorage((storage, key) => { record = JSON.parse(storage.getItem(key)) ?? record; });
  record.scripted ||= Boolean(navigator.webdriver);
  event.target.hidden = true;
  document.querySelector("main").hidden = false;
  show(Math.max(record.answers.indexOf(null), 0));
});

// A hospital's browser may forbid storage. The study then works without it.
function withStorage(use) {
  try { use(localStorage, `${study} ${record.reader}`); } catch { /* nothing is remembered */ }
}

function show(wanted) {
  index = wanted;
  shape = cases[index].dataset.shape.split(" ").map(Number);
  images = cases[index].content.textContent.split(" ").map(atob);
  Object.assign($("frame"), { max: shape[0], value: Math.ceil(shape[0] / 2) });
  for (const control of all(".cine")) control.hidden = shape[0] === 1;
  for (const button of choices) button.ariaPressed = button.dataset.answer === record.answers[index];
  $("back").disabled = index === 0;
  $("next").disabled = index === cases.length - 1;
  const unanswered = record.answers.filter((answer) => !answer).length;
  $("progress").textContent =
    `Case ${index + 1} of ${cases.length}; ${unanswered ? `${unanswered} to answer` : "all answered, so please save"}`;
  $("save").ariaPressed = !unanswered;
  draw();
}

function draw() {
  const [, rows, columns] = shape;
  const upper = Number($("upper").value), lower = upper * $("lower").value;
  const greys = Uint8ClampedArray.from({ length: 256 }, (_, stored) => {
    const share = (headroom * (stored / 255) ** 2 - lower) / (upper - lower);
    return 255 * ($("invert").checked ? share : 1 - share);
  });
  const start = ($("frame").value - 1) * rows * columns;
  all("canvas").forEach((canvas, place) => {
    const picture = new ImageData(columns, rows);
    picture.data.fill(255);
    for (let pixel = 0; pixel < rows * columns; pixel++) {
      picture.data.fill(greys[images[place].charCodeAt(start + pixel)], 4 * pixel, 4 * pixel + 3);
    }
    Object.assign(canvas, { width: columns, height: rows }).getContext("2d").putImageData(picture, 0, 0);
  });
}

for (const button of choices) {
  button.addEventListener("click", () => {
    record.answers[index] = button.dataset.answer;
    withStorage((storage, key) => storage.setItem(key, JSON.stringify(record)));
    show(Math.min(index + 1, cases.length - 1));
  });
}
document.addEventListener("keydown", (event) => record && !event.repeat && choices[event.key - 1]?.click());
for (const control of all("main input")) control.addEventListener("input", draw);
$("back").addEventListener("click", () => show(index - 1));
$("next").addEventListener("click", () => show(index + 1));
$("save").addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob([JSON.stringify(record)], { type: "application/json" }));
  const download = `answers-${record.reader.replace(/[^\p{L}\p{N}]+/gu, "-")}.json`;
  Object.assign(document.createElement("a"), { href, download }).click();
});
setInterval(() => {
  if (!$("play").checked || shape[0] === 1) return;
  $("frame").value = $("frame").value % shape[0] + 1;
  draw();
}, 100);
