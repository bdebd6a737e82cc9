"""`scintra study`"""

import secrets
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from scintra.cli.options import METHODS, AsJson, Fractions, Frame, Source
from scintra.cli.output import complain, print_json, print_table, say
from scintra.errors import UsageError
from scintra.system.progress import with_progress
from scintra.system.words import counted


class _MakesByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = not args or args[0] in (*self.commands, "-h", "--help")
        return super().parse_args(ctx, args if named else ["make", *args])


study = typer.Typer(
    cls=_MakesByDefault,
    help="Make a blinded reading study, or score one.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@study.command()
def make(
    source: Source,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder for the study.")],
    form: Annotated[Literal["forced-choice", "preference"], typer.Option()] = "forced-choice",
    fraction: Fractions = None,
    denoise: Annotated[str, typer.Option(metavar="METHOD", help=f"none, {METHODS}")] = "auto",
    against: Annotated[
        str, typer.Option(help="In a preference, the other image's share.")
    ] = "100%",
    frame: Frame = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Default: one that none can guess.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a study from a folder of scans. `scintra study IN OUT` does the same."""
    from scintra.pipeline.recipes import checked_ladder
    from scintra.reports.blinding import KEY, Design, cases_of, write_study
    from scintra.reports.surveying import survey

    if (out / KEY).exists():
        raise UsageError(f"{out} holds a study already, and its key is needed to score it")
    usual = ["25%" if form == "forced-choice" else "50%"]
    fractions, method = checked_ladder(
        fraction or usual, None if denoise.lower() == "none" else denoise
    )
    (share,), _ = checked_ladder([against], None)
    design = Design(
        form, fractions, method, share, frame, secrets.randbits(52) if seed is None else seed
    )
    found = survey(source, out, partial(cases_of, design=design), with_progress)
    for name, reason in found.refused.items():
        complain(f"{name}: {reason}")
    made = write_study(found, design, out) if found.done else {"cases": 0}
    if as_json:
        print_json(made | {"refused": len(found.refused)})
    elif found.done:
        say(f"Give readers {made['reader']}, which has {counted(made['cases'], 'case')}.")
        say(f"Keep {made['key']} from them. Then run: scintra study score {out} ANSWERS...")
    raise typer.Exit(bool(found.refused))


@study.command()
def score(
    folder: Annotated[Path, typer.Argument(metavar="STUDY", help="The folder with the key.")],
    answers: Annotated[list[Path], typer.Argument(metavar="ANSWERS...", help="Readers' files.")],
    as_json: AsJson = False,
) -> None:
    """Join readers' answers to the key."""
    from scintra.reports import scoring
    from scintra.reports.writing import with_interval

    found = scoring.score(folder.parent if folder.is_file() else folder, answers)
    if as_json:
        print_json(found)
        return
    keys = ("question", "reader", "tested", "other", "neither", "unanswered")
    rows = ([*map(row.get, keys), with_interval(row, "share", ".0%")] for row in found["shares"])
    print_table(
        ("Question", "Reader", "First", "Second", "Neither", "Unanswered", "Share for the first"),
        rows,
    )
    say()
    for row in found["agreement"]:
        if row["cases"]:
            kappa = "" if row["kappa"] is None else f"; kappa is {row['kappa']:.2f}"
            say(f"Agreement of {row['readers']}: {row['agreed']:.0%}{kappa}.")
    say(f"Report: {found['report']}")
