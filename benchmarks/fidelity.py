"""What the denoisers keep: lesions, curves and moving detail, on simulations with known truth."""

from functools import partial

import numpy as np
from pydicom import dcmread

import scintra
from benchmarks.common import print_table
from scintra.denoising.clip import Frames, smoothed
from scintra.denoising.kuan import kuan
from scintra.evidence.scores import lesions
from scintra.evidence.scores.gain import Denoiser
from scintra.evidence.scores.lesions import Floats
from scintra.evidence.scores.observer import channel_outputs, roc_area
from scintra.phantoms.measurements import ejection_fraction, renogram
from scintra.phantoms.studies import study_of
from scintra.thinning.counts import Counts
from tests.support.moving_scene import moving_scene
from tests.support.tools import real_file

RNG = np.random.default_rng
SNRS = (4, 6, 10)
TEMPORAL = ("auto", "llmmse", "llmmse-recursive")


def blur(sigma: float) -> Denoiser:
    return lambda counts: smoothed(counts.astype(np.float32), sigma)


def contrast() -> None:
    def cell(sigma: float, level: float, sign: int) -> str:
        grids = (lesions.spot_grid(sign * snr, sigma, level, 16) for snr in SNRS)
        kept = partial(lesions.contrast_kept, scintra.denoise, background=level, draws=2)
        return " / ".join(f"{kept(spots):.2f}" if spots.min() >= -level else "-" for spots in grids)

    def on_anatomy(sigma: float) -> str:
        scan = np.tile(study_of("STATIC").frames[0, 64:192, 64:192] / 2, (8, 8))
        grids = (lesions.spot_grid(snr, sigma, 1, 16) * np.sqrt(scan) for snr in SNRS)
        return " / ".join(f"{lesions.contrast_kept(scintra.denoise, s, scan):.2f}" for s in grids)

    cases = ((1, 1), (4, 1), (30, 1), (4, -1), (30, -1))
    headings = [f"{'hot' if sign > 0 else 'cold'} on {level}" for level, sign in cases]
    rows = ([s, *(cell(s, *case) for case in cases), on_anatomy(s)] for s in (1, 1.5, 2, 3, 4))
    print_table("Contrast kept at SNR 4 / 6 / 10", ("sigma, px", *headings, "hot on ribs"), rows)


def roc_areas(sigma: float, level: float, snr: float) -> str:
    side, across = 32, 64
    lesion = np.tile(
        lesions.height_for(snr, sigma, level) * lesions.spot(side, sigma), (across,) * 2
    )
    scans = [RNG(0).poisson(level + lesion), RNG(1).poisson(level + 0 * lesion)]

    def area(denoiser: Denoiser) -> float:
        tiled = (
            denoiser(scan).reshape(across, side, across, side).swapaxes(1, 2) for scan in scans
        )
        return roc_area(*(channel_outputs(t.reshape(-1, side, side), sigma) for t in tiled)).value

    best = max(area(blur(width)) for width in (0.7, 1, 1.5, 2, 3))
    return f"{area(scintra.denoise):.3f} / {best:.3f}"


def false_spots_row(sigma: float, level: float) -> list[object]:
    kept = lesions.contrast_kept(scintra.denoise, lesions.spot_grid(4, sigma, level, 16), level, 2)
    matched_gaussian = blur(sigma * np.sqrt(2 / kept - 2))  # keeps the same contrast
    heights = [share * lesions.height_for(4, sigma, level) for share in (1 / 3, 1 / 2)]
    counts = (
        " / ".join(f"{lesions.false_spots(denoiser, level, height, 3):.0f}" for height in heights)
        for denoiser in (scintra.denoise, matched_gaussian)
    )
    return [sigma, level, f"{kept:.2f}", *counts]


def curves_row(method: str, fraction: float) -> list[object]:
    kidneys, heart = (study_of(kind).frames * fraction for kind in ("DYNAMIC", "GATED"))
    curve = np.mean(
        [renogram(scintra.denoise(RNG(n).poisson(kidneys), method)) for n in range(12)], 0
    )
    gated = (scintra.denoise(RNG(n).poisson(heart), method, cyclic=True) for n in range(12))
    points = np.mean(list(map(ejection_fraction, gated))) - ejection_fraction(heart)
    true = renogram(kidneys)
    peak = f"{curve.max() / true.max() - 1:+.1%}", f"{curve.argmax() - true.argmax():+d}"
    return [method, f"{fraction:.0%}", *peak, f"{points:+.1f}"]


def psnr_table() -> None:
    """As in Khlifa et al.'s table 2: each frame against a scan of twice the duration."""
    truth = study_of("GATED").frames / 4
    short, long = RNG(0).poisson(truth), RNG(1).poisson(2 * truth) / 2

    def psnr(frames: Floats) -> Floats:
        return 10 * np.log10(long.max((1, 2)) ** 2 / np.square(frames - long).mean((1, 2)))

    best = max((psnr(blur(s)(short)) for s in np.arange(0.8, 3, 0.1)), key=np.mean)
    columns = [psnr(short), psnr(scintra.denoise(short, "wavelet")), best]
    figures = {n + 1: [column[n] for column in columns] for n in range(16)}
    figures |= {"mean": np.mean(columns, 1)}
    rows = (
        [n, f"{raw:.2f}", f"{wavelet - raw:+.2f}", f"{gaussian - raw:+.2f}"]
        for n, (raw, wavelet, gaussian) in figures.items()
    )
    print_table("PSNR on a gated heart, dB", ("frame", "raw", "wavelet", "best Gaussian"), rows)


def motion_row(name: str, truth: Floats, counts: Counts | Frames) -> list[str]:
    def error(estimate: Frames) -> float:
        return float(np.square(estimate - truth).sum())

    single_frame_error = error(kuan(counts.astype(np.float32)))
    return [name] + [
        " / ".join(
            f"{single_frame_error / error(scintra.denoise(counts, method, motion=motion)):.2f}"
            for motion in ("blocks", "pel-recursive", "none")
        )
        for method in TEMPORAL[1:]
    ]


def motion_table() -> None:
    scenes = {f"phantom, {level} counts a pixel": moving_scene(level) for level in (3, 20, 200)}
    cine = dcmread(real_file("other/xa-catheter-cine.dcm")).pixel_array
    scenes |= {f"catheter cine, {k} photons a level": cine * k for k in (0.1, 1.0)}
    rows = (motion_row(name, t, scintra.simulate_dose(t, 1)) for name, t in scenes.items())
    title = "Kuan's squared error over the filter's, with motion by blocks / pel recursion / none"
    print_table(title, ("sequence", *TEMPORAL[1:]), rows)


def main() -> None:
    contrast()
    cases = [(1.5, 4), (2, 1), (2, 4), (3, 30)]
    headings = ("sigma, px", "background")
    rows = ([*case, *(roc_areas(*case, snr) for snr in (2, 3, 4))] for case in cases)
    title = "Observer's ROC area after auto / the best Gaussian"
    print_table(title, (*headings, "SNR 2", "SNR 3", "SNR 4"), rows)
    title = "False spots in a million pixels, over a third / a half of a lesion's height at SNR 4"
    rows = (false_spots_row(*case) for case in cases)
    print_table(title, (*headings, "contrast kept", "auto", "Gaussian"), rows)
    headings = ("method", "counts", "renogram peak", "peak frame", "ejection fraction, points")
    print_table(
        "Bias in curves", headings, (curves_row(m, f) for m in TEMPORAL for f in (1, 0.25, 0.1))
    )
    psnr_table()
    motion_table()


if __name__ == "__main__":
    main()
