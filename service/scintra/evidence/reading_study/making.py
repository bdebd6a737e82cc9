"""Make a blinded reading study: put a cohort's cases in order, and write the key and the page."""

import math
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from scintra.errors import UsageError
from scintra.evidence.reading_study import formats
from scintra.evidence.reading_study.cases import Case, ScanCases, make_cases
from scintra.evidence.reading_study.design import StudyDesign
from scintra.evidence.reading_study.formats import KEY_FILE, READER_FILE, Key
from scintra.evidence.reading_study.order import Showing, spaced_order
from scintra.evidence.reading_study.page import ShownCase, reader_page, study_id
from scintra.evidence.reading_study.station_cases import write_station_cases
from scintra.evidence.reading_study.xray_cases import make_xray_cases
from scintra.evidence.reports.cohort import Cohort
from scintra.evidence.reports.scan_results import ScanResults, process_scans
from scintra.evidence.reports.writing import versions
from scintra.system.files import write_atomically
from scintra.system.progress import ShowProgress

_MAX_BYTES = 400 * 1024**2  # this program, and then a browser, must hold every case in memory
_REPEATED_SHARE, _LEAST_REPEATS = 0.1, 2


class _Placed(NamedTuple):
    file: str
    case: Case
    repeat_of: int | None = None
    mirrored: bool = False  # the tested picture is on the right


def make_all_cases(
    cohort: Cohort, design: StudyDesign, out: Path, watch: ShowProgress
) -> ScanResults[ScanCases]:
    def until_too_large(outcomes: Iterator[Any], total: int) -> Iterator[Any]:
        size, copies = 0, 2 if design.search and design.search.twice else 1
        for count, outcome in enumerate(watch(outcomes, total), 1):
            if not isinstance(outcome, Exception):
                size += copies * sum(case.size_in_bytes for case in outcome.result.cases)
                _check_size(size, f"the first {count} of {total} files")
            yield outcome

    is_xray = bool(design.xray_doses)
    job = partial(make_xray_cases if is_xray else make_cases, design=design)
    return process_scans(cohort, design.levels, out, job, until_too_large, xray=is_xray)


def write_study(results: ScanResults[ScanCases], design: StudyDesign, out: Path) -> Key:
    placed = _in_order(results, design)
    _check_size(sum(each.case.size_in_bytes for each in placed), "these cases")
    shown = [
        ShownCase(results.done[each.file].layout, each.case.pictures[:: -1 if each.mirrored else 1])
        for each in placed
    ]
    key = _key(study_id(design, shown), placed, results, design)
    stations = [each.case.station for each in placed if each.case.station]
    if stations and isinstance(key, formats.SearchKey):
        write_station_cases(out, key, stations, results.access)
    # The key goes last: a folder that has one is not written again.
    write_atomically(out / READER_FILE, reader_page(key.study, design, shown), results.access)
    write_atomically(out / KEY_FILE, [key.model_dump_json(indent=2).encode()], results.access)
    return key


def _check_size(size: int, whose: str) -> None:
    if size > _MAX_BYTES:
        raise UsageError(
            f"the pictures of {whose} take more than {_MAX_BYTES >> 20} MiB, which is too "
            "much for one study. Nothing was written; divide the scans among several studies"
        )


def _in_order(results: ScanResults[ScanCases], design: StudyDesign) -> list[_Placed]:
    rng = random.Random(design.seed)
    cases = _chosen_cases(results.done, design, rng)
    each = len(next(iter(cases.values())))
    order = spaced_order(results.patients, each, _repeats(design, each * len(cases)), rng)
    # For each question, the tested picture is on the left as often as on the right.
    mirrored = [_half_of(list(cases), rng) for _ in range(each)]
    placed = []
    first: dict[Showing, int] = {}
    for number, showing in enumerate(order, 1):
        file, index = showing
        earlier = first.setdefault(showing, number)
        repeat_of = None if earlier == number else earlier
        placed.append(_Placed(file, cases[file][index], repeat_of, file in mirrored[index]))
    return placed


def _chosen_cases(
    scans: dict[str, ScanCases], design: StudyDesign, rng: random.Random
) -> dict[str, list[Case]]:
    if not design.search:
        return {file: scan.cases for file, scan in scans.items()}
    if design.search.twice or len(scans) == 1:
        return {file: scan.cases + scan.with_lesion for file, scan in scans.items()}
    # No scan appears both ways, so no comparison of two cases can reveal a lesion.
    chosen = _half_of(list(scans), rng)
    return {file: s.with_lesion if file in chosen else s.cases for file, s in scans.items()}


def _half_of(files: list[str], rng: random.Random) -> set[str]:
    return set(rng.sample(files, (len(files) + rng.randrange(2)) // 2))


def _repeats(design: StudyDesign, cases: int) -> int:
    if not design.grading:
        return 0
    if design.grading.repeats is None:
        return max(math.ceil(_REPEATED_SHARE * cases), _LEAST_REPEATS)
    if design.grading.repeats > cases:
        raise UsageError(f"--repeats is more than the {cases} cases. Nothing was written")
    return design.grading.repeats


def _key(
    study: str, placed: list[_Placed], results: ScanResults[ScanCases], design: StudyDesign
) -> Key:
    notes = dict.fromkeys(scan.note for scan in results.done.values() if scan.note)
    common: dict[str, Any] = {
        "study": study,
        "seed": design.seed,
        "denoiser": design.denoiser,
        "versions": versions(),
        "compared": [*design.compared(), *notes],
    }
    if design.form in ("forced-choice", "preference"):
        pairs = [
            formats.PairCase(
                file=each.file,
                patient=results.patients[each.file],
                question=each.case.condition,
                tested="right" if each.mirrored else "left",
            )
            for each in placed
        ]
        return formats.PairKey(form=design.form, cases=pairs, **common)

    def single(each: _Placed) -> dict[str, Any]:
        return {
            "file": each.file,
            "patient": results.patients[each.file],
            "condition": each.case.condition,
            "fraction": each.case.fraction,
        }

    common |= {"conditions": design.conditions, "margin": design.margin}
    if grading := design.grading:
        graded = [formats.GradingCase(repeat_of=each.repeat_of, **single(each)) for each in placed]
        return formats.GradingKey(
            criteria=list(grading.criteria), scale=list(grading.scale), cases=graded, **common
        )
    searched = [
        formats.SearchCase(
            variant=int(each.case.lesion is not None), lesion=each.case.lesion, **single(each)
        )
        for each in placed
    ]
    return formats.SearchKey(cases=searched, **common)
