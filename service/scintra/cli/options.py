"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from scintra.denoising import Method

if TYPE_CHECKING:
    from scintra.config.recipe import Thin

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", metavar="FILE", help="Default: ./scintra.yaml, or else a built-in one."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
Source = Annotated[Path, typer.Argument(metavar="IN", help="A DICOM file, or a folder tree.")]
Out = Annotated[Path, typer.Argument(metavar="OUT", help="The folder for the results.")]
SameStudy = Annotated[
    bool, typer.Option("--same-study", help="Keep results in the source's study.")
]
Label = Annotated[str, typer.Option(help="The first word of each series description.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes. Default: one for each core.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")
]
ReportFolder = Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the report.")]
Fractions = Annotated[
    list[str] | None,
    typer.Option("--fraction", "-f", help="The share to keep, as 0.5 or 50%; repeatable."),
]
Targets = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        help="A protocol to simulate: 400MBq, 3MBq/kg, 10s for each view, 25cm/min, 1.5M counts "
        "in the photopeak, or a CSV file of activity by weight; repeatable.",
    ),
]
Patients = Annotated[
    Path | None,
    typer.Option(
        "--patients",
        metavar="FILE",
        help="A CSV file of the weights and activities that headers lack, by patient ID or "
        "accession number.",
    ),
]
ViewStep = Annotated[
    int,
    typer.Option("--view-step", metavar="N", min=1, help="Keep every Nth view of a SPECT scan."),
]
XrayDoses = Annotated[
    list[str] | None,
    typer.Option(
        "--xray-dose",
        help="For XA and RF runs: a share of the dose, as 0.25 or 25%, or a pattern that repeats "
        "from frame to frame, as 100%,25%,25%; repeatable.",
    ),
]

METHODS = f"{', '.join(get_args(Method))}."


@dataclass(frozen=True)
class LevelOptions:
    """The levels that `evaluate` and `study` compare."""

    fraction: Fractions = None
    target: Targets = None
    patients: Patients = None
    view_step: ViewStep = 1

    def levels(self, default_fractions: list[str]) -> Thin:
        """The default is for when neither a fraction nor a target is given."""
        from scintra.pipeline.recipes import requested_levels

        fractions = self.fraction or (None if self.target else default_fractions)
        return requested_levels(fractions, self.target, self.patients, self.view_step)
