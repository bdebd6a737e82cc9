"""The report of `scintra evaluate`: the answer, the cohort, and each scan's figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from scintra.evidence.indices.section import IndexSection
from scintra.evidence.reports.assessment import TABLES, Assessment, assess, pictures_of
from scintra.evidence.reports.cohort import Cohort
from scintra.evidence.reports.cohort_tables import cohort_rows, protocol_rows
from scintra.evidence.reports.conclusions import (
    Member,
    change_in_words,
    conclusion_rows,
    full_count_rows,
)
from scintra.evidence.reports.scan_results import ScanResults, process_scans
from scintra.evidence.reports.settings import FULL, EvaluationSettings
from scintra.evidence.reports.shelf import Shelf, ShelvedTable
from scintra.evidence.reports.writing import LongTables, Row, versions, write_report
from scintra.evidence.scores.detectability import DETECTABLE_AREA
from scintra.evidence.scores.pictures import STIPPLE_NOTE
from scintra.system.logs import describe_fault
from scintra.system.pool import in_parallel
from scintra.system.progress import ShowProgress

# Pictures would otherwise make the memory, and the page, grow with the cohort.
MAX_SCANS_SHOWN = 12


def evaluate_cohort(
    cohort: Cohort, settings: EvaluationSettings, out: Path, watch: ShowProgress
) -> tuple[ScanResults[Assessment], dict[str, Any]]:
    """Measure the scans, and write the report. With no usable scan, nothing is written."""
    shows_all = len(cohort.files) <= MAX_SCANS_SHOWN
    job = partial(assess, settings=settings, with_pictures=shows_all)
    keep = partial(Assessment.lightened, shelf=Shelf())
    results = process_scans(cohort, settings.thin, out, job, watch, keep)
    # Scans are numbered, since file names often contain patient names.
    names = dict(enumerate(results.done, 1))
    members = [Member(n, results.patients[name], results.done[name]) for n, name in names.items()]
    kinds = _by_kind(members)
    shown = members if len(members) <= MAX_SCANS_SHOWN else _examples(kinds)
    if not shows_all:
        files = [cohort.files[names[each.number]] for each in shown]
        drawn = in_parallel(partial(pictures_of, settings=settings), files)
        for each, pictures in zip(shown, watch(drawn, len(files)), strict=True):
            if isinstance(pictures, Exception):
                each.scan.omitted["pictures"] = describe_fault(pictures)
            else:
                each.scan.pictures = pictures
    indices = IndexSection(
        settings.indices,
        {each.number: each.scan.indices for each in members},
        {each.number: each.patient for each in members},
        {each.number: each.scan.index_picture for each in members if each.scan.index_picture},
    )
    tables = {**_tables(results, members, kinds, settings), **indices.tables}
    page = None
    if members:
        page = write_report(
            out,
            "evaluation",
            tables,
            results.access,
            kinds=kinds,
            index_section=indices,
            shown=shown,
            unscored=list(_unscored(members)),
            curve_plots=_curve_plots(shown),
            settings=settings,
            skipped=results.skipped,
            full=FULL,
            change_in_words=change_in_words,
            detectable_area=DETECTABLE_AREA,
            stipple_note=STIPPLE_NOTE,
        )
    ending = {"versions": versions(), "report": page and str(page)}
    return results, {"settings": settings.as_row(), **tables, **ending}


def _by_kind(members: Sequence[Member]) -> dict[str, list[Member]]:
    """The largest kind first. Names that differ only in case are one kind."""
    spellings: dict[str, str] = {}
    kinds: defaultdict[str, list[Member]] = defaultdict(list)
    for each in members:
        about = each.scan.description
        about["kind"] = spellings.setdefault(about["kind"].casefold(), about["kind"])
        kinds[about["kind"]].append(each)
    return dict(sorted(kinds.items(), key=lambda item: -len(item[1])))


def _examples(kinds: Mapping[str, Sequence[Member]]) -> list[Member]:
    """Of each kind, the scans with the median, the fewest and the most counts, while room lasts."""
    ordered = [
        sorted(members, key=lambda each: each.scan.photopeak_counts[FULL])
        for members in kinds.values()
    ]
    wanted = (group[round(rank * (len(group) - 1))] for rank in (0.5, 0, 1) for group in ordered)
    chosen = list({each.number: each for each in wanted}.values())[:MAX_SCANS_SHOWN]
    return sorted(chosen, key=lambda each: each.number)


def _tables(
    results: ScanResults[Assessment],
    members: Sequence[Member],
    kinds: Mapping[str, Sequence[Member]],
    settings: EvaluationSettings,
) -> LongTables:
    def file_column(name: str) -> Row:
        return {"file": name} if settings.identify else {}

    numbers = {name: number for number, name in enumerate(results.done, 1)}
    return {
        "conclusions": list(conclusion_rows(kinds, settings)),
        "full_counts": list(full_count_rows(kinds, settings)),
        "protocols": list(protocol_rows(kinds)),
        "scans": [
            {"scan": each.number, "patient": each.patient, **file_column(name)}
            | each.scan.description
            | each.scan.protocol
            | {f"no_{table}": reason for table, reason in each.scan.all_omitted.items()}
            for each, name in zip(members, results.done, strict=True)
        ],
        **{
            table: [{"scan": m.number, **row} for m in members for row in m.scan.all_rows(table)]
            for table in TABLES
            if table != "curves"
        },
        "curves": ShelvedTable({m.number: m.scan.curves for m in members if m.scan.curves}),
        "cohort": list(cohort_rows(kinds)) if len(members) > 1 else [],
        "refused": [
            file_column(name) | {"reason": reason} for name, reason in results.refused.items()
        ],
        "copies": [
            file_column(name) | {"copy_of": numbers[first]}
            for name, first in results.copies.items()
        ],
    }


def _unscored(members: Sequence[Member]) -> Iterator[Row]:
    for each in (each for each in members if not each.scan.known_anatomy(FULL)):
        reasons, slices = each.scan.all_omitted, each.scan.slices
        own = slices and reasons.get(f"{slices.main_lesion}_lesions")
        yield {"scan": each.number, "reason": own or reasons["detectability"]}


def _curve_plots(shown: Sequence[Member]) -> dict[int, bytes]:
    curves = {each.number: each.scan.curves for each in shown if each.scan.curves}
    if not curves:
        return {}
    from scintra.evidence.reports.plots import curve_plots  # matplotlib takes a second to import

    return {number: curve_plots(rows.load()) for number, rows in curves.items()}
