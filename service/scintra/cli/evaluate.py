"""`scintra evaluate`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from scintra.cli.options import METHODS, AsJson, Fractions, Frame, ReportFolder, Source
from scintra.cli.output import print_error, print_json, print_table, say
from scintra.errors import UsageError
from scintra.system.progress import with_progress
from scintra.system.words import percent

_DEFAULT_FRACTIONS = ["75%", "50%", "25%", "10%"]
_MAX_FRACTIONS = 10


def evaluate(
    source: Source,
    fraction: Fractions = None,
    denoise: Annotated[
        str, typer.Option(metavar="METHOD", help=f"The denoiser to show: {METHODS}")
    ] = "auto",
    lesion_mm: Annotated[
        float, typer.Option(min=1, max=200, help="The test lesion's full width at half maximum.")
    ] = 15,
    contrast: Annotated[
        float,
        typer.Option(min=0.01, max=20, help="The lesion's peak: 0.5 is 50% above background."),
    ] = 0.25,
    region: Annotated[
        list[str] | None,
        typer.Option(
            help="NAME=rectangle:LEFT,TOP,WIDTH,HEIGHT, or ellipse, or NAME=mask:FILE.png."
        ),
    ] = None,
    ratio: Annotated[list[str] | None, typer.Option(help="NAME/NAME, of two regions.")] = None,
    replicates: Annotated[
        int, typer.Option(min=5, max=10_000, help="How many times to thin the scan for regions.")
    ] = 20,
    frame: Frame = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    identify: Annotated[
        bool, typer.Option("--identify", help="Include patient and file names in the report.")
    ] = False,
    out: ReportFolder = Path("scintra-reports"),
    as_json: AsJson = False,
) -> None:
    """Report how the quality of a scan, or of a folder of scans, changes with fewer counts."""
    from scintra.system.worker import start_early

    start_early("scintra.evidence.reports.assessment")
    from scintra.evidence.reports.assessment import EvaluationSettings, assess
    from scintra.evidence.reports.evaluation_report import write_evaluation
    from scintra.evidence.reports.scan_results import process_scans
    from scintra.evidence.scores.regions import Region
    from scintra.pipeline.recipes import checked_fractions

    fractions, method = checked_fractions(fraction or _DEFAULT_FRACTIONS, denoise)
    if not 0 < len(fractions := tuple(f for f in fractions if f < 1)) <= _MAX_FRACTIONS:
        raise UsageError(f"give from 1 to {_MAX_FRACTIONS} fractions below 100%")
    regions = tuple(map(Region.parse, region or ()))
    ratios = _parse_ratios(ratio or [], [each.name for each in regions])
    settings = EvaluationSettings(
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
    results = process_scans(source, out, partial(assess, settings=settings), with_progress)
    region_errors = {
        name: scan.omitted["regions"]
        for name, scan in results.done.items()
        if "regions" in scan.omitted
    }
    for name, reason in (results.refused | region_errors).items():
        print_error(f"{name}: {reason}")
    report = write_evaluation(results, settings, out)
    if as_json:
        print_json(report)
    else:
        _print_summary(report, list(results.done), (1.0, *fractions))
    raise typer.Exit(bool(results.refused or region_errors))


def _parse_ratios(arguments: list[str], names: list[str]) -> tuple[tuple[str, str], ...]:
    if len(set(names)) < len(names):
        raise UsageError("two regions have the same name; give each --region its own name")
    pairs = [(a.strip(), b.strip()) for a, _, b in (ratio.partition("/") for ratio in arguments)]
    for ratio, pair in zip(arguments, pairs, strict=True):
        if not set(pair) <= set(names):
            raise UsageError(f"the ratio {ratio!r} must be NAME/NAME, with two regions' names")
    return tuple(dict.fromkeys(pairs))


def _print_summary(
    report: dict[str, Any], files: list[str], all_fractions: tuple[float, ...]
) -> None:
    areas = {
        (row["scan"], row["fraction"]): f"{row['roc_area']:.2f}"
        for row in report["detectability"]
        if row["anatomy"] == "known"
    }
    if files:
        say("A model observer's ROC area for inserted lesions, limited only by counting noise:")
        rows = (
            [
                scan["scan"],
                file,
                scan["type"],
                *(areas.get((scan["scan"], f), "-") for f in all_fractions),
            ]
            for scan, file in zip(report["scans"], files, strict=True)
        )
        print_table(("Scan", "File", "Type", *map(percent, all_fractions)), rows)
        say()
    say(f"Report: {report['report']}")
