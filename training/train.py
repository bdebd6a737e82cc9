"""Train one of the two networks on generated scenes, and write it into the package as ONNX.

python -m training.train planar --steps 36000
"""

import argparse
import time
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from scintra import denoising
from scintra.denoising.features import features
from training import scenes
from training.network import Network
from training.samples import Sample, sample

# For each network: scenes generated, samples per batch, frames per sample, sample size in pixels.
SHAPES = {"planar": (3000, 14, 1, 64), "sequence": (900, 3, 12, 48)}


def loss_of(estimate: Tensor, batch: Sample) -> tuple[Tensor, Tensor, Tensor]:
    """The loss; and for the log, each sample's gain and each lesion's share of contrast kept."""
    truth, lesions = torch.from_numpy(batch.truth), torch.from_numpy(batch.lesions)
    error, sample_axes = estimate - truth, (1, 2, 3)
    counts = truth.sum(sample_axes) + 1
    plain = error.square().sum(sample_axes) / counts
    # Scaled by the noise, so that dim regions matter too.
    in_noise_units = (error.square() / (truth + 0.3)).mean(sample_axes)
    along, energy = (error[:, None] * lesions).sum((3, 4)), lesions.square().sum((3, 4))
    weight = torch.from_numpy(batch.weight)[:, :, None]
    on_lesions = (weight * along.square() / (energy + 1e-3)).sum((1, 2)) / counts
    mixed = plain + 0.3 * in_noise_units + 0.01
    loss = (mixed.log() + on_lesions / mixed.detach()).mean()
    return loss, 1 / plain.detach(), 1 + along.detach().sum(2) / (energy.sum(2) + 1e-9)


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
    make = scenes.clip if frames > 1 else lambda rng: scenes.image(rng)[None]
    scene_pool = [make(rng).astype(np.float32) for _ in range(min(scene_count, steps))]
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
    gains, kept, start = [], [], time.monotonic()
    for step in range(1, steps + 1):
        drawn = [sample(rng, scene_pool, frames, size, refining) for _ in range(samples)]
        batch = Sample(*map(np.stack, zip(*drawn, strict=True)))
        counts = rng.poisson(batch.truth).astype(np.float32).reshape(-1, size, size)
        channels, base, unit = map(torch.from_numpy, features(counts))
        with torch.autocast("cpu", torch.bfloat16):
            correction = network(channels.contiguous(memory_format=torch.channels_last), frames)
        estimate = (base + unit * correction.float()).view(batch.truth.shape)
        loss, gain, contrast = loss_of(estimate, batch)
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 3)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        gains += gain.log().tolist()
        kept += contrast.numpy()[abs(batch.snr - 4) < 0.5].tolist()
        if step % 1000 == 0 or step == steps:
            print(
                f"step {step}, {time.monotonic() - start:.0f} s: gain {np.exp(np.mean(gains)):.2f},"
                f" contrast kept at SNR 4 {np.mean(kept):.2f}",
                flush=True,
            )
            gains, kept = [], []
            export(network, out)


def export(network: Network, out: Path) -> None:
    torch.onnx.export(
        network,
        (torch.zeros(3, 3, 16, 16),),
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
