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
from scintra.evidence.reports.scan_results import ScanResults
from scintra.evidence.reports.scans import FrameSequence, read_scan
from scintra.evidence.reports.writing import render, versions
from scintra.evidence.scores.pictures import black_level
from scintra.system.files import write_atomically
from scintra.system.words import percent
from scintra.thinning.draws import thin_several

Form = Literal["forced-choice", "preference"]

KEY_FILE, READER_FILE, KEY_FORMAT = "key.json", "reader.html", 1

_MAX_CINE_PIXELS = 2**20
_MAX_IMAGE_BYTES = 300 * 1024**2  # a browser must hold all of the images in memory
_HEADROOM = 4  # the highest value that is stored, as a multiple of the black level


@dataclass(frozen=True)
class StudyDesign:
    form: Form
    fractions: tuple[float, ...]
    denoiser: Method | None
    against: float  # in a preference study, the other image's fraction of the counts
    frame: int | None
    seed: int

    def __post_init__(self) -> None:
        if self.form == "preference":
            if max(self.fractions) > self.against or (
                not self.denoiser and self.against in self.fractions
            ):
                raise UsageError("--against must be more than each fraction")
        elif not self.denoiser:
            raise UsageError(
                "a forced choice compares an image with and without denoising; "
                "choose a method with --denoise, or use --form preference"
            )
        elif max(self.fractions) >= 0.5:
            raise UsageError(
                "in a forced choice the reference is the rest of the counts, so each fraction "
                "must be under 50%; for more, use --form preference"
            )


@dataclass(frozen=True)
class Case:
    question: str  # names the tested image and the image that it is compared with
    shape: tuple[int, ...]
    tested: bytes
    other: bytes
    reference: bytes | None


def make_cases(path: Path, design: StudyDesign) -> list[Case]:
    """One case for each fraction. This runs in a worker process."""
    sequence = FrameSequence.of(read_scan(path), design.frame).limited_to(_MAX_CINE_PIXELS)
    black, cases = black_level(sequence.counts), []
    for fraction in design.fractions:
        if design.form == "forced-choice":
            thinned, rest = thin_several(
                sequence.counts, [fraction, 1 - fraction], draw="split", seed=design.seed
            )
            other, other_fraction = thinned, fraction
            reference = _encoded(rest, black * (1 - fraction))
        else:
            other_fraction, reference = design.against, None
            other, thinned = thin_several(
                sequence.counts, [other_fraction, fraction], draw="nested", seed=design.seed
            )
        tested = sequence.denoise(thinned, design.denoiser) if design.denoiser else thinned
        name = (
            f"{percent(fraction)} with {design.denoiser}" if design.denoiser else percent(fraction)
        )
        images = (
            _encoded(tested, black * fraction),
            _encoded(other, black * other_fraction),
            reference,
        )
        cases.append(Case(f"{name} against {percent(other_fraction)}", thinned.shape, *images))
    return cases


def write_study(results: ScanResults[list[Case]], design: StudyDesign, out: Path) -> dict[str, Any]:
    rng = random.Random(design.seed)
    placed: list[tuple[str, Case, str]] = []
    # For each question, the tested image is on the left as often as on the right.
    for same_question in zip(*results.done.values(), strict=True):
        sides = rng.sample(["left", "right"], 2) * len(same_question)
        sides = rng.sample(sides[: len(same_question)], len(same_question))
        placed += zip(results.done, same_question, sides, strict=True)
    rng.shuffle(placed)
    shown = [(case.shape, _left_to_right(case, side)) for _, case, side in placed]
    if sum(len(image) for _, images in shown for image in images) > _MAX_IMAGE_BYTES:
        raise UsageError(
            f"the images total more than {_MAX_IMAGE_BYTES >> 20} MiB, which is too much for a "
            "browser. Nothing was written; divide the scans among several studies"
        )
    pixels = (image for _, images in shown for image in images)
    study = hashlib.sha256(b"".join(pixels)).hexdigest()[:16]
    key = {
        "format": KEY_FORMAT,
        "study": study,
        **vars(design),
        "cases": [
            {"file": file, "question": case.question, "tested": side} for file, case, side in placed
        ],
        "versions": versions(),
    }
    write_atomically(out / KEY_FILE, [json.dumps(key, indent=2).encode()], results.access)
    page = render("reader", study=study, form=design.form, cases=shown, headroom=_HEADROOM)
    write_atomically(out / READER_FILE, [page], results.access)
    return {"cases": len(placed), "reader": str(out / READER_FILE), "key": str(out / KEY_FILE)}


def _left_to_right(case: Case, side: str) -> list[bytes]:
    images = [case.tested, *filter(None, [case.reference]), case.other]
    return images if side == "left" else images[::-1]


def _encoded(frames: NDArray[Any], black: float) -> bytes:
    """Bytes on a common scale, uncompressed, so that neither values nor sizes reveal the counts."""
    roots = np.sqrt(np.clip(frames / (_HEADROOM * black), 0, 1))
    return bytes(np.rint(255 * roots).astype(np.uint8))
