"""The report of `scintra evaluate`: each scan's figures, and a cohort's summary."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from scintra.evidence.reports.assessment import TABLES, Assessment, EvaluationSettings
from scintra.evidence.reports.scan_results import ScanResults
from scintra.evidence.reports.writing import Row, versions, write_report

_MAX_SCANS_WITH_PICTURES = 100


def write_evaluation(
    results: ScanResults[Assessment], settings: EvaluationSettings, out: Path
) -> dict[str, Any]:
    """Write the report. Scans are numbered, since file names often contain patient names."""

    def file_column(name: str) -> Row:
        return {"file": name} if settings.identify else {}

    assessments = dict(enumerate(results.done.values(), 1))
    tables: dict[str, list[Row]] = {
        "scans": [
            {"scan": number, **file_column(name), **scan.description}
            | {f"no_{table}": reason for table, reason in scan.omitted.items()}
            for (number, scan), name in zip(assessments.items(), results.done, strict=True)
        ],
        **{
            table: [
                {"scan": n, **row} for n, scan in assessments.items() for row in scan.tables[table]
            ]
            for table in TABLES
        },
        "cohort": list(_cohort_rows(list(assessments.values()))) if len(assessments) > 1 else [],
        "refused": [
            file_column(name) | {"reason": reason} for name, reason in results.refused.items()
        ],
    }
    values = {"assessments": assessments, "settings": settings, "skipped": results.skipped}
    page = write_report(
        out, "evaluation", tables, results.access, with_pictures=_MAX_SCANS_WITH_PICTURES, **values
    )
    reported_settings = {
        key: value for key, value in vars(settings).items() if key not in ("regions", "ratios")
    }
    return {"settings": reported_settings, **tables, "versions": versions(), "report": str(page)}


def _cohort_rows(scans: list[Assessment]) -> Iterator[Row]:
    """Summarise each acquisition type separately, since counts and pixel sizes differ so much."""
    groups: defaultdict[tuple[Any, ...], list[float]] = defaultdict(list)
    for scan in scans:
        for table, figure in (("detectability", "roc_area"), ("gains", "gain"), ("regions", "sd")):
            for row in scan.tables[table]:
                if row[figure] is not None and (unit := row.get("full", 1)):
                    key = (
                        scan.description["type"],
                        figure,
                        row.get("anatomy"),
                        row.get("region"),
                        row["denoiser"],
                    )
                    groups[*key, row["fraction"]].append(row[figure] / unit)
    for key, values in groups.items():
        row = dict(
            zip(("type", "figure", "anatomy", "region", "denoiser", "fraction"), key, strict=True)
        )
        spread = {"median": median(values), "lowest": min(values), "highest": max(values)}
        yield row | {"scans": len(values), **spread}
