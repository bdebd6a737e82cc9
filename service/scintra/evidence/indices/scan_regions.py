"""Each scan's own regions, from a table or from folders of masks.

Messages about a scan name no file or cell, since a report shows them without naming patients.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydicom import Dataset

from scintra.dicom.io.attributes import text
from scintra.errors import RefusedError, UsageError
from scintra.evidence.indices.definitions import region_key
from scintra.evidence.reports.cohort import ScanFile
from scintra.evidence.scores.regions import Region
from scintra.system import tables
from scintra.system.dates import is_day_first, read_date

MOST_REGIONS = 20_000

_KEYWORDS = {
    "patient_id": "PatientID",
    "accession": "AccessionNumber",
    "study_uid": "StudyInstanceUID",
    "series_uid": "SeriesInstanceUID",
    "sop_uid": "SOPInstanceUID",
}
_IDENTIFIERS = (*_KEYWORDS, "file")
_BOX = ("left", "top", "width", "height")
_COLUMNS = {
    **{name: name for name in ("file", "region", "shape", "mask", *_BOX)},
    "seriesinstanceuid": "series_uid",
    "seriesuid": "series_uid",
    "sopinstanceuid": "sop_uid",
    "filename": "file",
    "roi": "region",
    "regionname": "region",
    "maskfile": "mask",
    **{f"{name}{unit}": name for name in _BOX for unit in ("px", "pixels")},
}
_ANY = "any"  # a folder's name can be any of the identifiers


@dataclass(frozen=True)
class _Entry:
    keys: Mapping[str, str]  # a scan must have all of these, in lower case
    name: str
    outline: str  # as --region has it. A mask is read only when needed, so that memory stays small

    def region(self) -> Region:
        return Region.parse(f"{self.name}={self.outline}")


@dataclass(frozen=True)
class ScanRegions:
    common: tuple[Region, ...] = ()  # for each scan that has none of its own with that name
    entries: tuple[_Entry, ...] = field(default=(), repr=False)

    @classmethod
    def read(cls, source: Path | None, common: tuple[Region, ...] = ()) -> ScanRegions:
        if not source:
            return cls(common)
        entries = list(_from_folder(source) if source.is_dir() else _from_table(source))
        if not entries:
            raise UsageError(
                f"{source} has no regions; give a table with a row for each region, or a folder "
                "with masks such as ACCESSION/left.png"
            )
        if len(entries) > MOST_REGIONS:
            raise UsageError(f"{source} has more than the limit of {MOST_REGIONS:,} regions")
        for place, entry in entries:
            try:
                entry.region()
            except UsageError as error:
                raise UsageError(f"{place}: {error}") from None
        return cls(common, tuple(entry for _, entry in entries))

    @property
    def names(self) -> list[str]:
        every = [region.name for region in self.common] + [entry.name for entry in self.entries]
        return list(dict.fromkeys(map(region_key, every)))

    def of_scan(self, dataset: Dataset, file: ScanFile) -> dict[str, Region]:
        known, own = _identifiers(dataset, file), dict[str, _Entry]()
        for entry in self.entries:
            fits = all(value in known[key] for key, value in entry.keys.items())
            if fits and own.setdefault(entry.name, entry).outline != entry.outline:
                raise RefusedError(
                    f"two different regions named {entry.name!r} fit it; remove one, or give "
                    "each its scan's accession number or Series Instance UID"
                )
        try:
            regions = {name: entry.region() for name, entry in own.items()}
        except UsageError:
            raise RefusedError("one of its masks can no longer be read") from None
        return {region_key(region.name): region for region in self.common} | regions


def _identifiers(dataset: Dataset, file: ScanFile) -> dict[str, set[str]]:
    known = {key: {text(dataset, keyword).casefold()} for key, keyword in _KEYWORDS.items()}
    paths = (file, file.with_suffix("")) if isinstance(file, Path) else ()
    known["file"] = {
        "/".join(path.parts[start:]).casefold()
        for path in paths
        for start in range(len(path.parts))
    } | {str(path).casefold() for path in paths}
    known[_ANY] = set().union(*known.values())
    return known | {"date": {text(dataset, "StudyDate").replace(".", "").replace("-", "")}}


def _from_folder(folder: Path) -> Iterator[tuple[str, _Entry]]:
    for path in sorted(folder.glob("*/*")):
        if path.suffix.lower() == ".png" and not path.name.startswith("."):
            keys = {_ANY: path.parent.name.casefold()}
            yield str(path.parent), _Entry(keys, region_key(path.stem), f"mask:{path.absolute()}")


def _column(heading: str) -> str | None:
    return tables.study_column(heading) or _COLUMNS.get(tables.letters_of(heading))


def _from_table(path: Path) -> Iterator[tuple[str, _Entry]]:
    headings = "PatientID, AccessionNumber, SeriesInstanceUID or File"
    table = tables.parse_table(path, tables.read_text(path), _column, _IDENTIFIERS, headings)
    if "region" not in table.headings:
        raise UsageError(f"{path} has no column headed Region, for the regions' names")
    day_first = is_day_first(row.cells.get("date", "") for row in table.rows)
    for row in table.rows:
        place, cells = f"{path}:{row.line}", row.cells
        keys = {k: cells[k].casefold().replace("\\", "/") for k in _IDENTIFIERS if k in cells}
        if row.has_too_many_cells:
            raise UsageError(f"{place}: {tables.TOO_MANY_CELLS}")
        if not (keys and "region" in cells):
            raise UsageError(f"{place}: this row needs a region's name, and a {headings}")
        if any(map(tables.is_rounded_number, keys.values())):
            raise UsageError(f"{place}: an identifier is {tables.ROUNDED_NUMBER}")
        if "date" in cells:
            keys["date"] = f"{read_date(cells['date'], f'{place}: ', day_first):%Y%m%d}"
        yield place, _Entry(keys, region_key(cells["region"]), _outline(cells, path, place))


def _outline(cells: Mapping[str, str], table: Path, place: str) -> str:
    box = [cells[name].replace(",", ".") for name in _BOX if name in cells]
    if "mask" in cells and not box:
        mask = Path(cells["mask"].replace("\\", "/")).expanduser()
        return f"mask:{(table.parent / mask).absolute()}"
    shape = cells.get("shape", "").lower()
    if "mask" in cells or len(box) < len(_BOX) or shape not in ("rectangle", "ellipse"):
        raise UsageError(
            f"{place}: give either a Mask file, or a Shape (rectangle or ellipse) with its Left, "
            "Top, Width and Height"
        )
    return f"{shape}:{','.join(box)}"
