"""Fit the wavelet method's shape quadratics, and tabulate its thresholds.

python -m training.fit_wavelet
"""

import json
from pathlib import Path

import numpy as np
from scipy import optimize, special, stats

from scintra import denoising
from scintra.denoising import anscombe
from scintra.denoising.wavelet import DIRECTIONS, LEVELS, centred, decompose
from scintra.phantoms.shapes import Floats
from training import scenes

SHAPES = np.arange(0.3, 2.01, 0.1)
SIGNAL_TO_NOISE = np.geomspace(0.03, 30, 25)


def shape_of(values: Floats, weights: Floats) -> float:
    """The shape of the generalised Gaussian with the same ratio of mean magnitude to RMS."""
    ratio = np.average(abs(values), weights=weights) ** 2 / np.average(values**2, weights=weights)
    ratios = special.gamma(2 / SHAPES) ** 2 / special.gamma(1 / SHAPES) / special.gamma(3 / SHAPES)
    return float(np.interp(ratio, ratios, SHAPES))


def shape_quadratics(images: int = 100, seed: int = 0) -> dict[str, list[float]]:
    """As in the paper: the mean shape over many images, against the level, for each direction."""
    rng = np.random.default_rng(seed)
    shapes: dict[str, list[list[float]]] = {direction: [] for direction in DIRECTIONS}
    for _ in range(images):
        scene = scenes.image(rng)[None]
        mean = scene * scenes.log_uniform(rng, 1, 100) * scene.sum() / np.square(scene).sum()
        approximation, *details = decompose(anscombe.forward(mean.astype(np.float32)))
        weight = centred(approximation) ** 2 / 4 ** (LEVELS + 1) - 3 / 8 + 1e-3
        for direction, name in DIRECTIONS.items():
            bands = enumerate(reversed(details), 1)
            shapes[direction].append(
                [shape_of(b[name], centred(weight, n, True)) for n, b in bands]
            )
    levels = np.arange(1, LEVELS + 1)
    return {d: np.polyfit(levels, np.mean(s, 0), 2).round(4).tolist() for d, s in shapes.items()}


def best_threshold(shape: float, deviation: float) -> float:
    """The soft threshold with the least expected squared error, under noise of variance 1."""
    edges = np.append(0, np.geomspace(1e-4, 200, 1500)) * deviation
    prior = stats.gennorm(shape, scale=deviation / stats.gennorm.std(shape))
    x, share = (edges[1:] + edges[:-1]) / 2, np.diff(prior.cdf(edges))

    def risk(t: float) -> float:  # Donoho and Johnstone 1994, equation A2.1
        zeroed = special.ndtr(t - x) - special.ndtr(-t - x)
        tails = (t - x) * stats.norm.pdf(t + x) + (t + x) * stats.norm.pdf(t - x)
        return float(share @ (1 + t * t + (x * x - t * t - 1) * zeroed - tails))

    return float(optimize.minimize_scalar(risk, bounds=(0, 6), method="bounded").x)


def main() -> None:
    fitted = {
        "shape_quadratics": shape_quadratics(),
        "shapes": SHAPES.round(2).tolist(),
        "signal_to_noise": SIGNAL_TO_NOISE.round(4).tolist(),
        "thresholds": [[round(best_threshold(b, s), 3) for b in SHAPES] for s in SIGNAL_TO_NOISE],
    }
    text = json.dumps(fitted).replace("], ", "],\n ")
    (Path(denoising.__file__).parent / "models" / "wavelet.json").write_text(text + "\n")
    print(fitted["shape_quadratics"])


if __name__ == "__main__":
    main()
