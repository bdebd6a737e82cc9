"""Make a blinded reading study, in the two forms of Khlifa et al. (2009)."""

import hashlib
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from scintra.denoising import Method
from scintra.errors import UsageError
from scintra.evaluation.pictures import black_level
from scintra.reports.scans import Part, read_scan
from scintra.reports.surveying import Survey
from scintra.reports.writing import render, versions
from scintra.system.files import write_atomically
from scintra.system.words import percent
from scintra.thinning.draws import thin_several

Form = Literal["forced-choice", "preference"]

KEY, READER, FORMAT = "key.json", "reader.html", 1

_PIXELS_IN_A_CINE = 2**20
_MOST_BYTES = 300 * 1024**2  # of pixels, which a browser must hold
_HEADROOM = 4  # times the black level


@dataclass(frozen=True)
class Design:
    form: Form
    fractions: tuple[float, ...]
    denoiser: Method | None
    against: float  # for a preference
    frame: int | None
    seed: int

    def __post_init__(self) -> None:
        if self.form == "preference":
            if max(self.fractions) > self.against or (
                not self.denoiser and self.against in self.fractions
            ):
                raise UsageError("--against must be more than each fraction")
        elif not self.denoiser:
            raise UsageError("a forced choice is between a denoised image and a plain one")
        elif max(self.fractions) >= 0.5:
            raise UsageError(
                "in a forced choice the reference is the rest of the counts, so each fraction "
                "must be under 50%; for more, use --form preference"
            )


@dataclass(frozen=True)
class Case:
    question: str  # what is tested, and what it is set against
    shape: tuple[int, ...]
    tested: bytes
    other: bytes
    reference: bytes | None


def cases_of(path: Path, design: Design) -> list[Case]:
    """One for each fraction. This runs in a worker process."""
    part = Part.of(read_scan(path), design.frame).at_most(_PIXELS_IN_A_CINE)
    black, cases = black_level(part.counts), []
    for p in design.fractions:
        if design.form == "forced-choice":
            fewer, rest = thin_several(part.counts, [p, 1 - p], draw="split", seed=design.seed)
            other, share, reference = fewer, p, _encoded(rest, black * (1 - p))
        else:
            share, reference = design.against, None
            other, fewer = thin_several(part.counts, [share, p], draw="nested", seed=design.seed)
        tested = part.denoise(fewer, design.denoiser) if design.denoiser else fewer
        name = f"{percent(p)} with {design.denoiser}" if design.denoiser else percent(p)
        images = _encoded(tested, black * p), _encoded(other, black * share), reference
        cases.append(Case(f"{name} against {percent(share)}", fewer.shape, *images))
    return cases


def write_study(found: Survey[list[Case]], design: Design, out: Path) -> dict[str, Any]:
    rng = random.Random(design.seed)
    placed: list[tuple[str, Case, str]] = []
    for alike in zip(*found.done.values(), strict=True):  # each question has both sides as often
        sides = rng.sample(["left", "right"], 2) * len(alike)
        placed += zip(found.done, alike, rng.sample(sides[: len(alike)], len(alike)), strict=True)
    rng.shuffle(placed)
    shown = [(case.shape, _left_to_right(case, side)) for _, case, side in placed]
    if sum(len(image) for _, images in shown for image in images) > _MOST_BYTES:
        raise UsageError(f"the images come to over {_MOST_BYTES >> 20} MiB; make several studies")
    study = hashlib.sha256(b"".join(image for _, images in shown for image in images)).hexdigest()[
        :16
    ]
    key = {
        "format": FORMAT,
        "study": study,
        **vars(design),
        "cases": [{"file": f, "question": c.question, "tested": side} for f, c, side in placed],
        "versions": versions(),
    }
    write_atomically(out / KEY, [json.dumps(key, indent=2).encode()], found.access)
    page = render("reader", study=study, form=design.form, cases=shown, headroom=_HEADROOM)
    write_atomically(out / READER, [page], found.access)
    return {"cases": len(placed), "reader": str(out / READER), "key": str(out / KEY)}


def _left_to_right(case: Case, side: str) -> list[bytes]:
    images = [case.tested, *filter(None, [case.reference]), case.other]
    return images if side == "left" else images[::-1]


def _encoded(frames: NDArray[Any], black: float) -> bytes:
    """On one scale and uncompressed, so that neither values nor sizes give the counts away."""
    roots = np.sqrt(np.clip(frames / (_HEADROOM * black), 0, 1))
    return bytes(np.rint(255 * roots).astype(np.uint8))
