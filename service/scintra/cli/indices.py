"""The options with which `evaluate` measures clinical indices."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scintra.cli.output import print_table, say
from scintra.errors import UsageError

if TYPE_CHECKING:
    from scintra.evidence.indices.measuring import IndexSettings
    from scintra.evidence.scores.regions import Region

Indices = Annotated[
    list[str] | None,
    typer.Option(
        "--index",
        metavar="KIND=REGION",
        help="split=left/right@1-2.5min, geometric-split=left/right, time-to-peak=left, "
        "half-time=left@20-40min or ejection-fraction=ventricle; repeatable.",
    ),
]
Backgrounds = Annotated[
    list[str] | None,
    typer.Option(
        "--background",
        metavar="[REGION=]NAME",
        help="For indices, subtract the region NAME from one region, or from all; repeatable.",
    ),
]
RegionsSource = Annotated[
    Path | None,
    typer.Option(
        "--regions",
        metavar="FILE",
        help="For indices, each scan's own regions: a CSV file, or a folder of SCAN/NAME.png.",
    ),
]

_MOST_INDICES = 20


def index_settings(
    arguments: Sequence[str] | None,
    backgrounds: Sequence[str] | None,
    source: Path | None,
    common: Iterable[Region],
) -> IndexSettings:
    """`common` are the regions of --region."""
    from scintra.config.values import suggestion
    from scintra.evidence.indices.definitions import Index
    from scintra.evidence.indices.measuring import IndexSettings
    from scintra.evidence.indices.scan_regions import ScanRegions

    indices = tuple(dict.fromkeys(map(Index.parse, arguments or ())))
    if not indices and (backgrounds or source):
        raise UsageError("--regions and --background are for indices; add an --index")
    if len(indices) > _MOST_INDICES:
        raise UsageError(f"give at most {_MOST_INDICES} indices")
    regions = ScanRegions.read(source, tuple(common))
    measured = [name for index in indices for name in index.regions]
    subtracted = _parse_backgrounds(backgrounds or (), measured)
    for name in (*measured, *subtracted.values()):
        if name not in regions.names:
            raise UsageError(
                f"neither --region nor --regions has a region named {name!r}; "
                f"{suggestion(name, regions.names)}"
            )
    return IndexSettings(indices, regions, subtracted)


def _parse_backgrounds(arguments: Sequence[str], measured: Sequence[str]) -> dict[str, str]:
    from scintra.evidence.indices.curves import ALL_REGIONS
    from scintra.evidence.indices.definitions import region_key

    backgrounds: dict[str, str] = {}
    for argument in arguments:
        region, _, name = map(region_key, argument.rpartition("="))
        if region and region not in measured:
            raise UsageError(f"--background {argument}: no index measures a region {region!r}")
        if name in measured:
            raise UsageError(f"an index measures {name!r}, so it can't be a background")
        if backgrounds.setdefault(region or ALL_REGIONS, name) != name:
            raise UsageError("give a region one background, as in --background left=left-ring")
    return backgrounds


def print_indices(rows: Sequence[dict[str, Any]], cohort_rows: Sequence[dict[str, Any]]) -> None:
    """The cohort's rows; or a scan's own, for an index that no other scan has."""
    from scintra.evidence.indices.wording import bias_text, full_text, limits_text

    pooled = {row["index"] for row in cohort_rows}
    shown = [*cohort_rows, *(row for row in rows if row["index"] not in pooled)]
    for title in dict.fromkeys(row["title"] for row in shown):
        of_index = [row for row in shown if row["title"] == title]
        say(f"{title}. {full_text(of_index[0])}")
        print_table(
            ("Level", "Denoiser", "Bias", "Limits of agreement"),
            ([r["level"], r["denoiser"], bias_text(r), limits_text(r)] for r in of_index),
        )
        say()
