"""`scintra evaluate`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from scintra.cli.options import METHODS, AsJson, Fractions, Frame, ReportFolder, Source
from scintra.cli.output import complain, print_json, print_table, say
from scintra.errors import UsageError
from scintra.system.progress import with_progress
from scintra.system.words import percent

_LADDER = ["75%", "50%", "25%", "10%"]
_MOST_FRACTIONS = 10


def evaluate(
    source: Source,
    fraction: Fractions = None,
    denoise: Annotated[
        str, typer.Option(metavar="METHOD", help=f"The one shown: {METHODS}")
    ] = "auto",
    lesion_mm: Annotated[
        float, typer.Option(min=1, max=200, help="Its width at half height.")
    ] = 15,
    contrast: Annotated[
        float, typer.Option(min=0.01, max=20, help="Its peak: 0.5 is 50% above its surroundings.")
    ] = 0.25,
    region: Annotated[
        list[str] | None,
        typer.Option(
            help="NAME=rectangle:LEFT,TOP,WIDTH,HEIGHT, or ellipse, or NAME=mask:FILE.png."
        ),
    ] = None,
    ratio: Annotated[list[str] | None, typer.Option(help="NAME/NAME, of two regions.")] = None,
    replicates: Annotated[int, typer.Option(min=5, max=10_000, help="For regions.")] = 20,
    frame: Frame = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    identify: Annotated[bool, typer.Option("--identify", help="Name patients and files.")] = False,
    out: ReportFolder = Path("scintra-reports"),
    as_json: AsJson = False,
) -> None:
    """Report how a scan, or a folder of scans, holds up as the counts fall."""
    from scintra.system.worker import start_ahead

    start_ahead("scintra.reports.assessment")
    from scintra.evaluation.regions import Region
    from scintra.pipeline.recipes import checked_ladder
    from scintra.reports.assessment import Questions, assess
    from scintra.reports.dose import report_on
    from scintra.reports.surveying import survey

    fractions, method = checked_ladder(fraction or _LADDER, denoise)
    if not 0 < len(fractions := tuple(f for f in fractions if f < 1)) <= _MOST_FRACTIONS:
        raise UsageError(f"give from 1 to {_MOST_FRACTIONS} fractions below 100%")
    regions = tuple(map(Region.parse, region or ()))
    ratios = _ratios(ratio or [], [each.name for each in regions])
    asked = Questions(
        fractions,
        method or "auto",
        lesion_mm,
        contrast,
        regions,
        ratios,
        replicates,
        frame,
        seed,
        identify,
    )
    found = survey(source, out, partial(assess, asked=asked), with_progress)
    misfits = {
        name: scan.gaps["regions"] for name, scan in found.done.items() if "regions" in scan.gaps
    }
    for name, reason in (found.refused | misfits).items():
        complain(f"{name}: {reason}")
    report = report_on(found, asked, out)
    if as_json:
        print_json(report)
    else:
        _show(report, list(found.done), (1.0, *fractions))
    raise typer.Exit(bool(found.refused or misfits))


def _ratios(written: list[str], names: list[str]) -> tuple[tuple[str, str], ...]:
    if len(set(names)) < len(names):
        raise UsageError("two regions have the same name")
    pairs = [(a.strip(), b.strip()) for a, _, b in (ratio.partition("/") for ratio in written)]
    for ratio, pair in zip(written, pairs, strict=True):
        if not set(pair) <= set(names):
            raise UsageError(f"the ratio {ratio!r} must be NAME/NAME, with two regions' names")
    return tuple(dict.fromkeys(pairs))


def _show(report: dict[str, Any], files: list[str], ladder: tuple[float, ...]) -> None:
    areas = {
        (row["scan"], row["fraction"]): f"{row['roc_area']:.2f}"
        for row in report["detectability"]
        if row["anatomy"] == "known"
    }
    if files:
        say("A model observer's ROC area for inserted lesions, as the counts alone limit it:")
        rows = (
            [scan["scan"], file, scan["type"], *(areas.get((scan["scan"], f), "-") for f in ladder)]
            for scan, file in zip(report["scans"], files, strict=True)
        )
        print_table(("Scan", "File", "Type", *map(percent, ladder)), rows)
        say()
    say(f"Report: {report['report']}")
