"""Run one job on each scan of a cohort, and record the files refused, skipped or copied."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from scintra.config.recipe import Recipe, Thin
from scintra.dicom.deidentify.pseudonyms import patient_key
from scintra.dicom.io.reading import DicomObject
from scintra.errors import RefusedError
from scintra.evidence.reports.cohort import Cohort, ScanFile
from scintra.evidence.reports.scans import (
    XRAY_HINT,
    NotAScanError,
    read_headers,
    read_scan,
    read_xray_run,
)
from scintra.pipeline.across_scans import refusals_across_scans
from scintra.system.access import OPEN, Access
from scintra.system.logs import describe_fault
from scintra.system.pool import in_parallel
from scintra.system.progress import ShowProgress
from scintra.thinning.counts import fingerprint

_Identity = tuple[str, tuple[str, ...]]  # a digest of the pixels, and the patient

_AS_THE_STORE = Access(0o700)  # only the node's user can read the store


@dataclass
class ScanResults[R]:
    done: dict[str, R] = field(default_factory=dict)  # by file name
    refused: dict[str, str] = field(default_factory=dict)
    skipped: int = 0  # files that are not NM scans
    access: Access = OPEN  # the report's permissions: no wider than those of any source file
    copies: dict[str, str] = field(default_factory=dict)  # left out; gives the file that was used
    patients: dict[str, int] = field(default_factory=dict)  # for each file done, numbered from 1


@dataclass(frozen=True)
class _Done[R]:
    result: R
    pixels: str  # a digest; a copy keeps it, even under other UIDs or another name
    patient: tuple[str, ...]


def process_scans[R](
    cohort: Cohort,
    levels: Thin,
    out: Path,
    job: Callable[[ScanFile], R],
    watch: ShowProgress,
    keep: Callable[[R], R] = lambda result: result,
    *,
    xray: bool = False,
) -> ScanResults[R]:
    """`job` runs in workers. `keep` gets each result here as it arrives, and may lighten it.

    With `xray`, the scans are the X-ray runs, and NM scans are skipped.
    """
    refusals = refusals_across_scans(Recipe(thin=levels), partial(read_headers, cohort.files))
    tasks = [(file, refusals.get(name, "")) for name, file in cohort.files.items()]
    results = ScanResults[R](refused=dict(cohort.missing))
    outcomes: Iterator[_Done[R] | Exception] = watch(
        in_parallel(partial(_run, job, _identity_of_run if xray else _identity), tasks), len(tasks)
    )
    hint = ""
    first_with_pixels: dict[str, str] = {}
    patients: dict[tuple[str, ...], int] = {}
    for (name, file), outcome in zip(cohort.files.items(), outcomes, strict=True):
        if isinstance(outcome, NotAScanError) and not cohort.is_single_file:
            results.skipped += 1
            hint = XRAY_HINT if str(outcome).endswith(XRAY_HINT) else hint
            continue
        with suppress(OSError):  # an unreadable file adds nothing to the report
            results.access &= Access.of(file, out) if isinstance(file, Path) else _AS_THE_STORE
        if isinstance(outcome, Exception):
            results.refused[name] = describe_fault(outcome)
        elif (first := first_with_pixels.setdefault(outcome.pixels, name)) != name:
            results.copies[name] = first
        else:
            results.done[name] = keep(outcome.result)
            results.patients[name] = patients.setdefault(outcome.patient, len(patients) + 1)
    if not (results.done or results.refused):
        wanted = "X-ray run" if xray else f"NM emission scan{hint}"
        raise RefusedError(f"{cohort.place} holds no {wanted}")
    return results


def _run[R](
    job: Callable[[ScanFile], R],
    identify: Callable[[ScanFile], _Identity],
    task: tuple[ScanFile, str],
) -> _Done[R]:
    file, refusal = task
    identity = identify(file)
    if refusal:
        raise RefusedError(refusal)
    return _Done(job(file), *identity)


def _identity(file: ScanFile) -> _Identity:
    scan = read_scan(file)
    return fingerprint(scan.counts), _patient(scan.source)


def _identity_of_run(file: ScanFile) -> _Identity:
    run = read_xray_run(file)
    return " ".join(map(fingerprint, run)), _patient(run.source)


def _patient(source: DicomObject) -> tuple[str, ...]:
    return tuple(part.casefold() for part in patient_key(source.dataset))
