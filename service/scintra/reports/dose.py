"""The report of `scintra evaluate`: each scan's figures, and a cohort's summary."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from scintra.reports.assessment import TABLES, Assessment, Questions
from scintra.reports.surveying import Survey
from scintra.reports.writing import Row, versions, write_report

_MOST_WITH_PICTURES = 100


def report_on(found: Survey[Assessment], asked: Questions, out: Path) -> dict[str, Any]:
    """Scans go by number, since files are often named after patients."""

    def file(name: str) -> Row:
        return {"file": name} if asked.identify else {}

    each = dict(enumerate(found.done.values(), 1))
    tables: dict[str, list[Row]] = {
        "scans": [
            {"scan": number, **file(name), **scan.about}
            | {f"no_{table}": why for table, why in scan.gaps.items()}
            for (number, scan), name in zip(each.items(), found.done, strict=True)
        ],
        **{
            table: [{"scan": n, **row} for n, scan in each.items() for row in scan.tables[table]]
            for table in TABLES
        },
        "cohort": list(_cohort(list(each.values()))) if len(each) > 1 else [],
        "refused": [file(name) | {"reason": why} for name, why in found.refused.items()],
    }
    values = {"each": each, "asked": asked, "others": found.others}
    page = write_report(
        out, "evaluation", tables, found.access, with_pictures=_MOST_WITH_PICTURES, **values
    )
    settings = {
        key: value for key, value in vars(asked).items() if key not in ("regions", "ratios")
    }
    return {"settings": settings, **tables, "versions": versions(), "report": str(page)}


def _cohort(scans: list[Assessment]) -> Iterator[Row]:
    """Acquisition types are kept apart, since their counts and pixels differ so much."""
    groups: defaultdict[tuple[Any, ...], list[float]] = defaultdict(list)
    for scan in scans:
        for table, figure in (("detectability", "roc_area"), ("gains", "gain"), ("regions", "sd")):
            for row in scan.tables[table]:
                if row[figure] is not None and (unit := row.get("full", 1)):
                    key = (
                        scan.about["type"],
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
