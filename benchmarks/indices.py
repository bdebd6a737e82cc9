"""How often the clinical indices' intervals hold the truth, on generated scans."""

from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from benchmarks.common import print_table
from scintra.denoising import Method
from scintra.dicom.io.reading import read_bytes
from scintra.dicom.nm.acquisition import Acquisition, read_acquisition
from scintra.evidence.indices.cohort import cohort_indices
from scintra.evidence.indices.curves import IndexOnScan
from scintra.evidence.indices.definitions import Index
from scintra.evidence.indices.measuring import Replication, index_rows
from scintra.evidence.reports.writing import Row
from scintra.evidence.scores.regions import Region
from scintra.evidence.views.frames import ChosenFrames
from scintra.phantoms.known_indices import REGIONS, Phase, blood_pool, renogram, two_views

FRACTION, SCANS, COHORT = 0.25, 120, 6
DENOISER: Method = "hanning"  # quick enough for thousands of scans
REAL_SCANS, REAL_DENOISED = 8000, 600  # independent scans, which give the truth

_RENOGRAM = partial(renogram, [Phase(12, 5), Phase(45, 20, 10)])
# A phantom, and the name and value of the argument that sets its counts.
CASES: dict[str, tuple[Callable[..., Dataset], str, float]] = {
    "split=left/right@1-2.5min": (_RENOGRAM, "peak_rate", 400),
    "geometric-split=left/right": (two_views, "counts", 40_000),
    "time-to-peak=left": (_RENOGRAM, "peak_rate", 400),
    "half-time=left": (_RENOGRAM, "peak_rate", 400),
    "ejection-fraction=left": (blood_pool, "counts", 6000),
}


class Coverage(NamedTuple):
    bias: float  # the share of the intervals that hold the true bias
    limits: float  # the share of the differences between real scans that are within the limits

    @classmethod
    def of(cls, rows: list[Row], differences: np.ndarray) -> Coverage:
        held = [row["bias_low"] <= differences.mean() <= row["bias_high"] for row in rows]
        within = [
            (r["lower_limit"] <= differences) & (differences <= r["upper_limit"]) for r in rows
        ]
        return cls(float(np.mean(held)), float(np.mean(within)))


def coverage(
    case: str, scans: int, denoiser: Method | None = None, fraction: float = FRACTION
) -> dict[str, tuple[Coverage, Coverage]]:
    """For each denoiser: of single scans, and of cohorts."""
    phantom, keyword, counts = CASES[case]

    def acquire(seed: int, brightness: float = 1) -> Acquisition:
        phantom(seed, **{keyword: counts * brightness}).save_as(file := BytesIO())
        return read_acquisition(read_bytes(file.getvalue()))

    regions = {name: Region(name, "rectangle", box) for name, box in REGIONS.items()}
    first, rng = acquire(0), np.random.default_rng(0)
    on_scan = IndexOnScan.of(first, Index.parse(case), regions, {"": "tissue"}, None)
    chosen = ChosenFrames.of(first, range(len(first.counts)))
    # So bright that its noise does not matter.
    bright = sum(acquire(seed, 100).counts.astype(np.int64) for seed in range(10))
    bright_sums = on_scan.sums([bright[each.view.frames] for each in on_scan.views])

    def real(share: float) -> float:
        return on_scan.value([rng.poisson(sums * share / 1000) for sums in bright_sums])

    def real_change_by(method: Method) -> tuple[float, float]:
        frames = rng.poisson(bright * fraction / 1000).astype(np.uint16)
        before, after = (
            on_scan.value(on_scan.sums([each[view.view.frames] for view in on_scan.views]))
            for each in (frames, chosen.denoise(frames, method))
        )
        return before, after

    full, fewer = (np.array([real(share) for _ in range(REAL_SCANS)]) for share in (1, fraction))
    differences = {"none": fewer - full}
    if denoiser:
        before, after = np.array([real_change_by(denoiser) for _ in range(REAL_DENOISED)]).T
        # The mean is taken from the paired changes, which are much less noisy.
        differences[denoiser] = np.resize(after, len(full)) + fewer.mean() - before.mean() - full
    replication = Replication({"": fraction}, denoiser, 20)
    by_scan = [list(index_rows(acquire(100 + n), [on_scan], replication)) for n in range(scans)]
    cohorts = (dict(enumerate(by_scan[n : n + COHORT])) for n in range(0, scans, COHORT))
    singles = [row for rows in by_scan for row in rows]
    pooled = [row for cohort in cohorts for row in cohort_indices(cohort, {n: n for n in cohort})]
    return {
        name: (
            Coverage.of([row for row in singles if row["denoiser"] == name], true),
            Coverage.of([row for row in pooled if row["denoiser"] == name], true),
        )
        for name, true in differences.items()
    }


def main() -> None:
    rows = (
        [case, method, *(f"{share:.0%}" for each in shares for share in each)]
        for case in CASES
        for method, shares in coverage(case, SCANS, DENOISER).items()
    )
    headings = ("index", "denoiser", "one scan: bias", "limits", "cohorts: bias", "limits")
    title = f"Coverage at {FRACTION:.0%} of the counts: {SCANS} scans, and cohorts of {COHORT}"
    print_table(title, headings, rows)


if __name__ == "__main__":
    main()
