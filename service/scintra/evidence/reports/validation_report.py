"""The report of `scintra validate`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from scintra.errors import RefusedError
from scintra.evidence.reports.plots import validation_plots
from scintra.evidence.reports.scans import read_scan
from scintra.evidence.reports.writing import versions, write_report
from scintra.evidence.scores import validation


def commission(pairs: Sequence[tuple[Path, Path]], seed: int, out: Path) -> dict[str, Any]:
    floods = [_read_flood(*pair) for pair in pairs] or validation.generated_floods(seed)
    checks = validation.validate(floods, seed)
    summary: dict[str, Any] = {
        "passed": validation.is_commissioned(checks),
        "floods": "acquired" if pairs else "generated",
        "seed": seed,
        "confidence": validation.CONFIDENCE,
        "methods": [
            {"method": name, "passed": passed, "should_pass": name not in validation.WRONG_METHODS}
            for name, passed in validation.verdicts(checks).items()
        ],
    }
    tables = {"checks": [asdict(check) | {"passed": check.passed} for check in checks]}
    page = write_report(out, "validation", tables, plots=validation_plots(checks), **summary)
    return summary | tables | {"versions": versions(), "report": str(page)}


def _read_flood(full: Path, half: Path) -> validation.Flood:
    try:
        return validation.acquired_flood(read_scan(full).counts, read_scan(half).counts)
    except RefusedError as error:
        raise RefusedError(f"{full} with {half}: {error}") from None
