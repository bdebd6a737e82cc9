"""`scintra validate`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from scintra.cli.options import AsJson, ReportFolder
from scintra.cli.output import print_json, print_table, say
from scintra.errors import UsageError

_FLOOD_OPTION: dict[str, Any] = {"metavar": "FILE", "exists": True, "dir_okay": False}


def validate(
    full: Annotated[
        list[Path] | None,
        typer.Option(help="A full-count flood from your camera; repeatable.", **_FLOOD_OPTION),
    ] = None,
    half: Annotated[
        list[Path] | None,
        typer.Option(help="The half-count flood for each --full.", **_FLOOD_OPTION),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    out: ReportFolder = Path("scintra-reports"),
    as_json: AsJson = False,
) -> None:
    """Commission this installation: check thinning on generated floods, or on your own."""
    from scintra.evidence.reports.validation_report import commission

    if len(full or ()) != len(half or ()):
        raise UsageError("give one --half for each --full")
    report = commission(list(zip(full or (), half or (), strict=True)), seed, out)
    if as_json:
        print_json(report)
    else:
        _print_summary(report)
    raise typer.Exit(not report["passed"])


def _print_summary(report: dict[str, Any]) -> None:
    worst: dict[tuple[str, str], Any] = {}
    for check in sorted(
        report["checks"], key=lambda c: abs(c["deviation"]) / (c["limit"] or 1e-12)
    ):
        worst[check["method"], check["statistic"]] = check
    rows = []
    for key in dict.fromkeys((check["method"], check["statistic"]) for check in report["checks"]):
        check, unit = worst[key], " SE" if key[1] == "independence" else "%"
        figures = f"{check['deviation']:+.2f}{unit}", f"{check['limit']:.2f}{unit}"
        rows.append(
            [*key, f"{check['level']:.3g}", *figures, "pass" if check["passed"] else "fail"]
        )
    rows.sort(key=lambda row: row[0])
    limit = f"{report['confidence']:.1%} limit"
    print_table(
        ("Method", "Statistic", "Worst at counts/pixel", "Deviation", limit, "Verdict"), rows
    )
    say()
    for method in report["methods"]:
        if method["passed"] != method["should_pass"]:
            problem = (
                "passed, so these floods can't detect a wrong method; add some with fewer counts"
                if method["passed"]
                else "failed"
            )
            say(f"FAIL: {method['method']} {problem}.")
    if report["passed"]:
        say("PASS: Scintra's thinning passes every check, and both wrong methods fail.")
    say(f"Report: {report['report']}")
