"""`scintra reduce`"""

from pathlib import Path
from typing import Annotated

import typer

from scintra.cli.options import AsJson
from scintra.errors import UsageError


def reduce(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A DICOM file, or a folder tree.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The folder for the results.")],
    fraction: Annotated[
        list[str] | None,
        typer.Option("--fraction", "-f", help="The share to keep, as 0.5 or 50%; repeatable."),
    ] = None,
    target_counts: Annotated[
        list[str] | None, typer.Option(help="A total such as 500k, in place of a fraction.")
    ] = None,
    draw: Annotated[str, typer.Option(help="independent, nested or split.")] = "independent",
    replicates: Annotated[int, typer.Option(help="Independent draws of each.")] = 1,
    seed: Annotated[int, typer.Option(help="The same seed gives the same results.")] = 0,
    simulate: Annotated[str, typer.Option(help="What was less: activity or time.")] = "activity",
    same_study: Annotated[
        bool, typer.Option("--same-study", help="Keep the results in the source's study.")
    ] = False,
    label: Annotated[str, typer.Option(help="The word that leads each description.")] = "SIM",
    jobs: Annotated[int | None, typer.Option(min=1, help="Default: one for each core.")] = None,
    as_json: AsJson = False,
) -> None:
    """Thin the counts of a file, or of each NM scan in a folder tree."""
    from scintra.cli.batch import run_and_report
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
    study = "same" if same_study else "simulation"
    recipe = make_recipe(UsageError, thin=thin, study=study, label=label)
    run_and_report(source, out, recipe, jobs, as_json)
