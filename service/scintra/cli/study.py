"""`scintra study`"""

import secrets
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from scintra.cli.cohort import OptionalSource, StoreChoice, open_cohort, source_and_out
from scintra.cli.option_groups import with_option_groups
from scintra.cli.options import METHODS, AsJson, LevelOptions, XrayDoses
from scintra.cli.output import print_error, print_json, say
from scintra.cli.study_score import score
from scintra.cli.view_options import DEFECT_DEPTH, ViewOptions
from scintra.errors import UsageError
from scintra.system.progress import with_progress
from scintra.system.words import counted

if TYPE_CHECKING:
    from scintra.evidence.reading_study.formats import Key

_CRITERIA = ("Overall image quality",)
_SCALE = ("Not usable", "Poor", "Adequate", "Good", "Excellent")
_MARGIN, _LESION_MM, _SNR = 0.1, 20.0, 12.0
_FEWEST_CASES_BETWEEN = 5  # with fewer, a reader is likely to remember the patient
_FORMS_OF_OPTION = {
    "against": ("preference", "grading", "search"),
    "raw_reference": ("preference", "grading", "search"),
    "margin": ("grading", "search"),
    **dict.fromkeys(("criterion", "scale", "repeats"), ("grading",)),
    **dict.fromkeys(("lesion_mm", "snr", "contrast", "twice", "dicom"), ("search",)),
}


class _GroupWithDefaultCommand(TyperGroup):
    """Runs `make` when the first argument is not the name of a subcommand."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        has_subcommand = not args or args[0] in (*self.commands, "-h", "--help")
        return super().parse_args(ctx, args if has_subcommand else ["make", *args])


study = typer.Typer(
    cls=_GroupWithDefaultCommand,
    help="Make a blinded reading study, or score one.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@study.command()
@with_option_groups
def make(
    *,
    context: typer.Context,
    source: OptionalSource = None,
    out: Annotated[
        Path | None, typer.Argument(metavar="OUT", help="A new folder for the study.")
    ] = None,
    form: Annotated[
        Literal["forced-choice", "preference", "grading", "search"], typer.Option()
    ] = "forced-choice",
    asked: LevelOptions,
    xray_dose: XrayDoses = None,
    against: Annotated[
        str | None, typer.Option(help="The reference's fraction of the counts. Default: 100%.")
    ] = None,
    denoise: Annotated[
        str | None,
        typer.Option(
            metavar="METHOD",
            help=f"none, {METHODS} Default: auto in a forced choice, and otherwise none.",
        ),
    ] = None,
    raw_reference: Annotated[
        bool | None,
        typer.Option("--raw-reference", help="With --denoise, do not denoise the reference."),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(help=f'The loss of area that is still "no worse". Default: {_MARGIN}.'),
    ] = None,
    criterion: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help=f"What to grade; repeatable. Default: {_CRITERIA[0]}."),
    ] = None,
    scale: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GRADES", help=f"The grades, worst first. Default: {', '.join(_SCALE)}."
        ),
    ] = None,
    repeats: Annotated[
        int | None,
        typer.Option(min=0, help="Cases to grade twice. Default: a tenth, and at least two."),
    ] = None,
    lesion_mm: Annotated[
        float | None, typer.Option(help=f"The lesions' FWHM. Default: {_LESION_MM:g}.")
    ] = None,
    snr: Annotated[
        float | None,
        typer.Option(
            help=f"Each lesion's signal-to-noise ratio at full counts. Default: {_SNR:g}."
        ),
    ] = None,
    contrast: Annotated[
        float | None,
        typer.Option(
            help="Instead of --snr, each lesion's peak over its surroundings; negative for a "
            f"defect. Default with --heart-axes: {-DEFECT_DEPTH:g}."
        ),
    ] = None,
    twice: Annotated[
        bool | None,
        typer.Option("--twice", help="Show each scan both with and without a lesion."),
    ] = None,
    dicom: Annotated[
        bool | None,
        typer.Option("--dicom", help="Also write a search's cases as DICOM, for a workstation."),
    ] = None,
    view: ViewOptions,
    stored: StoreChoice,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Default: a random seed that readers can't guess.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a study from a folder of scans, or from the node's store.

    `scintra study IN OUT` does the same.
    """
    from scintra.evidence.reading_study.design import Grading, Search, StudyDesign
    from scintra.evidence.reading_study.formats import KEY_FILE
    from scintra.evidence.reading_study.making import make_all_cases, write_study
    from scintra.evidence.reading_study.station_cases import DICOM_FOLDER, TRUTH_FILE
    from scintra.pipeline.recipes import checked_fractions, requested_xray_doses

    _check_options_fit(form, context.params)
    source, out = source_and_out(source, out, stored)
    if (out / KEY_FILE).exists():
        raise UsageError(
            f"{out} already holds a study, whose key is needed to score it. "
            "Nothing was changed; choose a new folder"
        )
    is_forced = form == "forced-choice"
    patterns = requested_xray_doses(xray_dose) if xray_dose else ()
    if patterns:
        if asked.fraction or asked.target or asked.patients or asked.view_step > 1:
            raise UsageError(
                "a study has either X-ray runs or NM scans; with --xray-dose, leave out "
                "--fraction, --target, --patients and --view-step"
            )
        fractions = [f"{fmean(pattern):.12g}" for pattern in patterns]
    elif is_forced:
        fractions = ["25%"]
    else:
        fractions = ["50%"] if asked.view_step == 1 else []
    denoise = denoise or ("auto" if is_forced else "none")
    (reference,), method = checked_fractions([against or "100%"], denoise)
    grading = search = None
    if form == "grading":
        grading = Grading(_tidied(criterion or _CRITERIA), _grades(scale or _SCALE), repeats)
    if form == "search":
        if snr is not None and contrast is not None:
            raise UsageError("--snr and --contrast both set the lesions' strength; give only one")
        if view.heart_axes and snr is None and contrast is None:
            contrast = -DEFECT_DEPTH
        search = Search(
            _LESION_MM if lesion_mm is None else lesion_mm,
            contrast,
            _SNR if snr is None else snr,
            bool(twice),
            bool(dicom),
        )
    design = StudyDesign(
        form,
        asked.levels(fractions),
        method,
        reference,
        bool(raw_reference),
        view.settings(),
        secrets.randbits(52) if seed is None else seed,
        _MARGIN if margin is None else margin,
        grading,
        search,
        patterns,
    )
    cohort = open_cohort(source, stored, out, "study", xray=bool(patterns))
    results = make_all_cases(cohort, design, out, with_progress)
    for name, reason in results.refused.items():
        print_error(f"{name}: {reason}")
    summary = _summary(write_study(results, design, out), out) if results.done else {"cases": 0}
    if dicom and results.done:
        summary |= {"dicom": str(out / DICOM_FOLDER), "truth": str(out / TRUTH_FILE)}
    if as_json:
        left_out = {"refused": len(results.refused), "copies": len(results.copies)}
        print_json(summary | left_out | {"skipped": results.skipped})
    elif results.done:
        if results.skipped:
            wanted = "X-ray run" if patterns else "NM emission scan"
            say(f"Skipped {counted(results.skipped, 'file')} with no {wanted}.")
        for name, first in results.copies.items():
            say(f"{name} is left out, because it is a copy of {first}.")
        _print_summary(summary, out)
    raise typer.Exit(bool(results.refused))


study.command()(score)


def _check_options_fit(form: str, given: dict[str, Any]) -> None:
    for option, forms in _FORMS_OF_OPTION.items():
        if form not in forms and given[option] not in (None, (), []):
            raise UsageError(
                f"--{option.replace('_', '-')} is for --form {' or '.join(forms)}, "
                f"and this study's form is {form}"
            )


def _tidied(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(" ".join(text.split()) for text in texts)


def _grades(scale: Sequence[str]) -> tuple[str, ...]:
    """One --scale for each grade; or one for all, with semicolons or else commas between them."""
    if len(scale) == 1:
        scale = scale[0].strip(" ,;").split(";" if ";" in scale[0] else ",")
    if len(scale) == 1:
        raise UsageError('--scale names the grades, worst first, as in "Poor, Adequate, Good"')
    return _tidied(scale)


def _summary(key: Key, out: Path) -> dict[str, Any]:
    from scintra.evidence.reading_study.formats import KEY_FILE, READER_FILE
    from scintra.evidence.reading_study.order import smallest_gap

    gap = smallest_gap([case.patient for case in key.cases])
    return {
        "cases": len(key.cases),
        "reader": str(out / READER_FILE),
        "key": str(out / KEY_FILE),
        "compared": key.compared,
        "cases_between": gap and gap - 1,
    }


def _print_summary(summary: dict[str, Any], out: Path) -> None:
    for line in summary["compared"]:
        say(line)
    if (between := summary["cases_between"]) is not None:
        say(f"The closest two cases of one patient have {counted(between, 'case')} between them.")
        if between < _FEWEST_CASES_BETWEEN:
            say("Readers may remember a patient from one case to the next; use more patients.")
    say()
    say(f"Give readers {summary['reader']}, which has {counted(summary['cases'], 'case')}.")
    say(f"Do not show them {summary['key']}.")
    if "dicom" in summary:
        say(f"The same cases are in {summary['dicom']}. Do not show readers {summary['truth']}.")
    say(f"When they have answered, run: scintra study score {out} ANSWERS...")
