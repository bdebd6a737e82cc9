"""`scintra evaluate`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scintra.cli.cohort import OptionalSource, StoreChoice, open_cohort
from scintra.cli.indices import Backgrounds, Indices, RegionsSource, index_settings
from scintra.cli.option_groups import with_option_groups
from scintra.cli.options import METHODS, AsJson, LevelOptions, ReportFolder
from scintra.cli.output import print_error, print_json
from scintra.cli.view_options import (
    DEFECT_DEPTH,
    SLICE_CONTRAST,
    DefectDepth,
    SliceContrast,
    ViewOptions,
)
from scintra.errors import UsageError
from scintra.system.progress import with_progress_in_logs

if TYPE_CHECKING:
    from scintra.evidence.scores.regions import Region

_DEFAULT_FRACTIONS = ["75%", "50%", "25%", "10%"]
_MAX_LEVELS = 10


@with_option_groups
def evaluate(
    *,
    source: OptionalSource = None,
    asked: LevelOptions,
    margin: Annotated[
        str | None,
        typer.Option(
            metavar="AREA",
            help="The loss of ROC area that you would accept, such as 0.05. A verdict needs it.",
        ),
    ] = None,
    count_limit: Annotated[
        str | None,
        typer.Option(
            metavar="COUNTS",
            help="Give the share of scans with fewer counts than this in the photopeak, as 1.5M.",
        ),
    ] = None,
    by_type: Annotated[
        bool,
        typer.Option(
            "--by-type", help="Pool the scans of each type, whatever their tracer's name."
        ),
    ] = False,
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
            help="NAME=rectangle:LEFT,TOP,WIDTH,HEIGHT, or ellipse, or NAME=mask:FILE.png. In "
            "SPECT slices: NAME=box:COLUMN,ROW,SLICE,WIDTH,HEIGHT,DEPTH, or ellipsoid."
        ),
    ] = None,
    ratio: Annotated[list[str] | None, typer.Option(help="NAME/NAME, of two regions.")] = None,
    index: Indices = None,
    background: Backgrounds = None,
    regions_source: RegionsSource = None,
    replicates: Annotated[
        int, typer.Option(min=5, max=10_000, help="How many times to thin the scan for regions.")
    ] = 20,
    view: ViewOptions,
    slice_contrast: SliceContrast = SLICE_CONTRAST,
    defect_depth: DefectDepth = DEFECT_DEPTH,
    stored: StoreChoice,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    identify: Annotated[
        bool, typer.Option("--identify", help="Include patient and file names in the report.")
    ] = False,
    out: ReportFolder = Path("scintra-reports"),
    as_json: AsJson = False,
) -> None:
    """Report what a scan, or a cohort of scans, would lose with fewer counts."""
    from scintra.system.worker import start_early

    start_early("scintra.evidence.reports.assessment")
    from scintra.cli.evaluate_summary import print_summary, problems
    from scintra.evidence.reports.evaluation_report import evaluate_cohort
    from scintra.evidence.reports.settings import EvaluationSettings
    from scintra.evidence.scores.regions import Region
    from scintra.pipeline.recipes import make_recipe

    if not (chosen := make_recipe(UsageError, False, denoise=denoise).denoise):
        raise UsageError("a report has figures both with and without denoising; name a denoiser")
    regions = tuple(map(Region.parse, region or ()))
    settings = EvaluationSettings(
        thin=asked.levels(_DEFAULT_FRACTIONS if asked.view_step == 1 else []),
        denoiser=chosen.method,
        lesion_mm=lesion_mm,
        contrast=contrast,
        slice_contrast=slice_contrast,
        defect_depth=defect_depth,
        margin=None if margin is None else _parse_margin(margin),
        count_limit=None if count_limit is None else _parse_count_limit(count_limit),
        by_type=by_type,
        regions=regions,
        ratios=_parse_ratios(ratio or [], regions),
        indices=index_settings(index, background, regions_source, regions),
        replicates=replicates,
        view=view.settings(),
        seed=seed,
        identify=identify,
    )
    if not 0 < len(settings.labels) <= _MAX_LEVELS:
        raise UsageError(f"give from 1 to {_MAX_LEVELS} targets, or fractions below 100%")
    cohort = open_cohort(source, stored, out, "evaluate")
    results, report = evaluate_cohort(cohort, settings, out, with_progress_in_logs)
    for problem in (found := problems(report, results)):
        print_error(problem)
    if not results.done:
        print_error(f"no scan could be evaluated, so nothing in {out} was changed")
    if as_json:
        print_json(report | {"curves": list(report["curves"])})
    elif results.done:
        print_summary(report, results, settings)
    raise typer.Exit(bool(found))


def _parse_margin(argument: str) -> float:
    written = re.fullmatch(r"\s*(\d*[.,]?\d+)\s*(%?)\s*", argument)
    margin = float(written[1].replace(",", ".")) / (100 if written[2] else 1) if written else 0
    if not 0 < margin < 0.5:
        raise UsageError(
            "--margin is the loss of ROC area that you would accept: a number over 0 and under "
            f"0.5, such as 0.05, and not {argument!r}"
        )
    return margin


def _parse_count_limit(argument: str) -> int:
    from scintra.protocols.targets import read_target

    try:
        limit = read_target(argument)
    except ValueError as error:
        raise UsageError(f"--count-limit: {error}") from None
    if limit.unit != "counts":
        raise UsageError(f"--count-limit is a number of counts, such as 1.5M, and not {argument!r}")
    return int(limit.amount)


def _parse_ratios(arguments: list[str], regions: tuple[Region, ...]) -> tuple[tuple[str, str], ...]:
    is_solid = {region.name: region.is_solid for region in regions}
    if len(is_solid) < len(regions):
        raise UsageError("two regions have the same name; give each --region its own name")
    pairs = [(a.strip(), b.strip()) for a, _, b in (ratio.partition("/") for ratio in arguments)]
    for ratio, pair in zip(arguments, pairs, strict=True):
        if not set(pair) <= set(is_solid):
            raise UsageError(f"the ratio {ratio!r} must be NAME/NAME, with two regions' names")
        if is_solid[pair[0]] != is_solid[pair[1]]:
            raise UsageError(f"the ratio {ratio!r} mixes a flat region with a solid one")
    return tuple(dict.fromkeys(pairs))
