"""`scintra reduce`"""

from pathlib import Path
from typing import Annotated

import typer

from scintra.cli.options import (
    METHODS,
    AsJson,
    Fractions,
    Jobs,
    Label,
    Out,
    SameStudy,
    Scheduler,
    Source,
)
from scintra.errors import UsageError


def reduce(
    source: Source,
    out: Out,
    fraction: Fractions = None,
    target_counts: Annotated[
        list[str] | None, typer.Option(help="A total such as 500k, in place of a fraction.")
    ] = None,
    draw: Annotated[str, typer.Option(help="independent, nested or split.")] = "independent",
    replicates: Annotated[
        int, typer.Option(help="The number of independent draws of each amount.")
    ] = 1,
    seed: Annotated[int, typer.Option(help="The same seed gives the same results.")] = 0,
    simulate: Annotated[str, typer.Option(help="What to reduce: activity or time.")] = "activity",
    denoise: Annotated[
        str | None, typer.Option(metavar="METHOD", help=f"Also denoise each result: {METHODS}")
    ] = None,
    deidentify: Annotated[
        Path | None,
        typer.Option(metavar="SECRET_FILE", help="De-identify with the secret in this file."),
    ] = None,
    same_study: SameStudy = False,
    label: Label = "SIM",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Thin the counts of a file, or of each NM scan in a folder tree."""
    from scintra.system.worker import start_early

    start_early("scintra.pipeline.apply")
    from scintra.cli.batch import run_and_report
    from scintra.dicom.deidentify.pseudonyms import read_secret
    from scintra.pipeline.recipes import make_recipe

    if bool(fraction) == bool(target_counts):
        raise UsageError("give either --fraction, such as --fraction 0.5, or --target-counts")
    thin = {
        "fractions": fraction,
        "target_counts": target_counts,
        "draw": draw,
        "replicates": replicates,
        "seed": seed,
        "simulate": simulate,
    }
    if deidentify:
        read_secret(deidentify)
    deidentification = deidentify and {"secret_file": deidentify}
    recipe = make_recipe(
        UsageError, same_study, thin=thin, deidentify=deidentification, denoise=denoise, label=label
    )
    run_and_report(source, out, recipe, jobs, scheduler, as_json)
