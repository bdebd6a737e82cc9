"""The options that say how `evaluate` and `study` show a scan."""

import math
import re
from dataclasses import dataclass
from typing import Annotated

import typer

from scintra import limits
from scintra.errors import UsageError
from scintra.evidence.views.settings import HeartAxes, ViewSettings

_PANEL = "SPECT"
_MOST_ITERATIONS, _MOST_SUBSETS = 100, 60  # a report reconstructs each scan dozens of times

Frame = Annotated[
    int | None,
    typer.Option(min=1, help="Use the image or sequence with this frame. Default: most counts."),
]
Window = Annotated[
    int | None,
    typer.Option(min=1, help="The energy window, from 1. Default: the main photopeak."),
]
FilterMm = Annotated[
    float,
    typer.Option(help="The FWHM of the slices' Gaussian post-filter.", rich_help_panel=_PANEL),
]
Iterations = Annotated[
    int, typer.Option(min=1, max=_MOST_ITERATIONS, help="OSEM iterations.", rich_help_panel=_PANEL)
]
Subsets = Annotated[
    int,
    typer.Option(min=1, max=_MOST_SUBSETS, help="OSEM subsets, at most.", rich_help_panel=_PANEL),
]
HeartAngles = Annotated[
    str | None,
    typer.Option(
        "--heart-axes",
        metavar="LEFT,DOWN",
        help="Turn slices to the heart's axes. The apex points this many degrees to the left of "
        "the patient's front, and down toward the feet: for example 45,20.",
        rich_help_panel=_PANEL,
    ),
]
Centre = Annotated[
    str | None,
    typer.Option(
        "--centre",
        "--center",
        metavar="COLUMN,ROW,SLICE",
        help="The voxel where the planes cross, from 0. Default: the hottest place, or the left "
        "ventricle with --heart-axes.",
        rich_help_panel=_PANEL,
    ),
]
SliceContrast = Annotated[
    float,
    typer.Option(
        min=0.01,
        max=20,
        help="A hot lesion's peak in the slices, over its surroundings.",
        rich_help_panel=_PANEL,
    ),
]
DefectDepth = Annotated[
    float,
    typer.Option(
        min=0.01,
        max=1,
        help="The share of activity that a cold defect lacks at its centre.",
        rich_help_panel=_PANEL,
    ),
]

SLICE_CONTRAST, DEFECT_DEPTH = 1.0, 0.5


@dataclass(frozen=True)
class ViewOptions:
    frame: Frame = None
    window: Window = None
    iterations: Iterations = ViewSettings.iterations
    subsets: Subsets = ViewSettings.subsets
    filter_mm: FilterMm = ViewSettings.filter_mm
    heart_axes: HeartAngles = None
    centre: Centre = None

    def settings(self) -> ViewSettings:
        if not 0 <= self.filter_mm <= limits.POST_FILTER_MM:
            raise UsageError(f"--filter-mm must be from 0 to {limits.POST_FILTER_MM}")
        axes = None if self.heart_axes is None else _heart_axes(self.heart_axes)
        voxel = None if self.centre is None else _voxel(self.centre)
        return ViewSettings(
            self.window, self.frame, self.iterations, self.subsets, self.filter_mm, axes, voxel
        )


def _heart_axes(argument: str) -> HeartAxes:
    angles = _numbers(argument.replace("°", " "))
    if len(angles) != 2 or not (abs(angles[0]) <= 180 and abs(angles[1]) <= 90):
        raise UsageError(
            "--heart-axes needs two angles in degrees, such as 45,20: to the left (-180 to 180) "
            f"and down (-90 to 90), and not {argument!r}"
        )
    return HeartAxes(*angles)


def _voxel(argument: str) -> tuple[int, int, int]:
    values = _numbers(argument)
    if len(values) != 3 or not all(value >= 0 and value.is_integer() for value in values):
        raise UsageError(
            f"--centre needs three whole numbers from 0, as COLUMN,ROW,SLICE, and not {argument!r}"
        )
    return int(values[0]), int(values[1]), int(values[2])


def _numbers(argument: str) -> list[float]:
    """With semicolons between the numbers, a comma is a decimal point. NaN marks other text."""
    argument = argument.replace("\N{MINUS SIGN}", "-")
    parts = re.split(r"[,;\s]+", (argument.replace(",", ".") if ";" in argument else argument))
    return [
        float(part) if re.fullmatch(r"[-+]?\d+(\.\d*)?", part) else math.nan
        for part in parts
        if part
    ]
