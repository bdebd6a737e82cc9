"""Train one of the two networks on generated scenes, and write it into the package as ONNX.

python -m training.train planar --steps 30000
"""

import argparse
import time
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.random import Generator
from torch import Tensor, nn

from scintra import denoising
from scintra.denoising.clip import Frames
from scintra.denoising.features import RESTORED_SHARE, RESTORED_SIGMA, features
from training import losses, scenes
from training.network import Network
from training.samples import Sample, sample

# For each network: scenes generated, samples per batch, frames per sample, sample size in pixels.
SHAPES = {"planar": (3000, 12, 1, 64), "sequence": (900, 2, 12, 48)}


def loss_of(
    estimate: Tensor, counts: Tensor, batch: Sample, rng: Generator, refining: bool
) -> dict[str, Tensor]:
    """The terms of the loss, each with one value for each sample."""
    truth, lesions, snr, sigma, flat, views = map(torch.from_numpy, batch)
    planar = truth.shape[1] == 1
    error = losses.pixel_error(estimate, truth)
    if planar:
        estimate = estimate + RESTORED_SHARE * losses.blurred(counts - estimate, RESTORED_SIGMA)
    speeds = torch.from_numpy(rng.normal(0, 2, len(truth))) * views
    seen = losses.observe(estimate, counts, truth, lesions, 1.3 + rng.exponential(0.5), speeds)
    faded = (1 - losses.contrast_kept(estimate, truth, lesions)).square() * (snr > 0)
    terms = {"error": (error + 0.01).log()}
    if planar:
        # Small lesions fade most easily. On a flat field, the observers' scores are least noisy.
        faded = (faded * (2.1 / sigma).clamp(min=1) ** 3).sum(1)
        terms["contrast"] = faded * torch.where(flat, 10 if refining else 2, 0.3)
        return terms | {"detection": seen.lost * torch.where(flat, 1.2, 0.4)}
    # A reconstruction, or a sum of frames, shows lesions that are too faint to see in any frame.
    # The first also blurs them, so views get the higher aim.
    aim = torch.where(views, 1.02, 0.92) if refining else 0.95
    shortfall = (aim - seen.response).clamp(min=0)
    terms["contrast"] = 60 * shortfall.square() + faded.sum(1)
    return terms | {"detection": seen.lost}


class FlatMuon(torch.optim.Muon):
    """Muon optimises matrices, so it is given a flattened copy of each convolution's weights."""

    def __init__(self, weights: list[nn.Parameter], rate: float) -> None:
        self.pairs = [(weight, weight.detach().flatten(1).clone()) for weight in weights]
        matrices = [matrix for _, matrix in self.pairs]
        super().__init__(matrices, lr=rate, weight_decay=0.02, adjust_lr_fn="match_rms_adamw")

    def step(self, closure: None = None) -> None:
        for weight, matrix in self.pairs:
            matrix.grad = weight.grad.flatten(1)
        super().step()
        for weight, matrix in self.pairs:
            weight.data.copy_(matrix.view(weight.shape))


def train(kind: str, steps: int, seed: int, refining: bool, out: Path) -> None:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    scene_count, samples, frames, size = SHAPES[kind]
    make = scenes.clip if frames > 1 else scenes.image
    scene_pool = [make(rng) for _ in range(min(scene_count, steps))]
    network = Network(temporal=frames > 1).to(memory_format=torch.channels_last)
    if refining:
        stored = onnx.load(out).graph.initializer
        network.load_state_dict(
            {w.name: torch.tensor(onnx.numpy_helper.to_array(w)) for w in stored}
        )
    rate_factor = 0.4 if refining else 1
    inner = [p for name, p in network.named_parameters() if p.ndim == 4 and "head" not in name]
    rest = [p for p in network.parameters() if all(p is not other for other in inner)]
    optimisers = [
        FlatMuon(inner, 1.5e-3 * rate_factor),
        torch.optim.AdamW(rest, 7e-4 * rate_factor, weight_decay=0),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda n: min((n + 1) / 100, 1.002 - n / steps))
        for each in optimisers
    ]
    log, start = [], time.monotonic()
    for step in range(1, steps + 1):
        chosen = rng.integers(len(scene_pool), size=samples)
        drawn = [sample(rng, scene_pool[n], frames, size) for n in chosen]
        batch = Sample(*map(np.stack, zip(*drawn, strict=True)))
        counts = rng.poisson(batch.truth).astype(np.float32)
        terms = loss_of(
            estimate_of(network, counts, batch), torch.from_numpy(counts), batch, rng, refining
        )
        network.zero_grad()
        sum(terms.values()).mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 3)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        log.append([term.mean().item() for term in terms.values()])
        if step % 1000 == 0 or step == steps:
            means = ", ".join(map("{} {:.3f}".format, terms, np.mean(log[-1000:], 0), strict=True))
            print(f"step {step}, {time.monotonic() - start:.0f} s: {means}", flush=True)
            export(network, out)


def estimate_of(network: Network, counts: Frames, batch: Sample) -> Tensor:
    frames = counts.shape[1]
    if frames == 1:
        inputs = [features(counts[:, 0])]
    else:
        inputs = list(map(features, counts, batch.views.tolist(), strict=True))
    channels, base, unit = (torch.from_numpy(np.concatenate(p)) for p in zip(*inputs, strict=True))
    with torch.autocast("cpu", torch.bfloat16):
        correction = network(channels.contiguous(memory_format=torch.channels_last), frames)
    return (base + unit * correction.float()).view(counts.shape)


def export(network: Network, out: Path) -> None:
    torch.onnx.export(
        network,
        (torch.zeros(3, network.stem.in_channels, 16, 16),),
        out,
        input_names=["channels"],
        output_names=["correction"],
        dynamic_axes={"channels": {0: "frames", 2: "rows", 3: "columns"}},
        opset_version=17,
        dynamo=False,  # the newer exporter records source paths in the file
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=SHAPES)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--refine", action="store_true", help="continue from the existing model")
    parser.add_argument("--out", type=Path, default=Path(denoising.__file__).parent / "models")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    train(
        options.kind,
        options.steps,
        options.seed,
        options.refine,
        options.out / f"{options.kind}.onnx",
    )


if __name__ == "__main__":
    main()
