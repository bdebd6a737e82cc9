"""`scintra validate`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from scintra.cli.options import AsJson, ReportFolder
from scintra.cli.output import print_json, print_table, say
from scintra.errors import UsageError

_FLOOD: dict[str, Any] = {"metavar": "FILE", "exists": True, "dir_okay": False}


def validate(
    full: Annotated[
        list[Path] | None, typer.Option(help="A full-count flood of yours; repeatable.", **_FLOOD)
    ] = None,
    half: Annotated[
        list[Path] | None, typer.Option(help="The half-count flood that goes with it.", **_FLOOD)
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    out: ReportFolder = Path("scintra-reports"),
    as_json: AsJson = False,
) -> None:
    """Commission this installation: check thinning on generated floods, or on your own."""
    from scintra.reports.commissioning import commission

    if len(full or ()) != len(half or ()):
        raise UsageError("give one --half for each --full")
    found = commission(list(zip(full or (), half or (), strict=True)), seed, out)
    if as_json:
        print_json(found)
    else:
        _show(found)
    raise typer.Exit(not found["passed"])


def _show(found: dict[str, Any]) -> None:
    worst: dict[tuple[str, str], Any] = {}
    for check in sorted(found["checks"], key=lambda c: abs(c["deviation"]) / (c["limit"] or 1e-12)):
        worst[check["method"], check["statistic"]] = check
    rows = []
    for key in dict.fromkeys((check["method"], check["statistic"]) for check in found["checks"]):
        check, unit = worst[key], " SE" if key[1] == "independence" else "%"
        figures = f"{check['deviation']:+.2f}{unit}", f"{check['limit']:.2f}{unit}"
        rows.append(
            [*key, f"{check['level']:.3g}", *figures, "pass" if check["passed"] else "fail"]
        )
    rows.sort(key=lambda row: row[0])
    limit = f"{found['confidence']:.1%} limit"
    print_table(("Method", "Statistic", "Worst at counts", "Off by", limit, "Verdict"), rows)
    say()
    for method in found["methods"]:
        if method["passed"] != method["should_pass"]:
            fault = (
                "passed, so these floods can't tell right from wrong"
                if method["passed"]
                else "failed"
            )
            say(f"FAIL: {method['method']} {fault}.")
    if found["passed"]:
        say("PASS: Scintra's thinning passes every check, and both wrong methods fail.")
    say(f"Report: {found['report']}")
