"""Read a list of studies from a CSV file, as a spreadsheet or a person would save it."""

import csv
import io
import re
from dataclasses import replace
from pathlib import Path

from scintra.errors import UsageError
from scintra.fetching.wanted import Wanted, is_day_first, read_date

MOST_BYTES = 16 * 1024**2

_HEADINGS = {
    "patient_id": ("patientid", "mrn", "hospitalnumber", "patientnumber", "patid"),
    "accession": ("accessionnumber", "accession", "accessionno", "accno"),
    "study_uid": ("studyinstanceuid", "studyuid"),
    "date": ("studydate", "date", "examdate", "scandate"),
}
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_LINES_BEFORE_HEADINGS = 20


def read_list(path: Path, common: Wanted) -> list[Wanted]:
    """One search for each row, with the conditions in `common` added. Other columns are ignored."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UsageError(f"{path} is over the limit of {MOST_BYTES >> 20} MiB")
        content = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8; save it as CSV UTF-8") from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    try:
        columns, rows = _table(path, content)
    except csv.Error as error:
        raise UsageError(f"{path} is not CSV: {error}") from None
    wanted = []
    day_first = is_day_first(
        dict(zip(columns, cells, strict=False)).get("date", "") for _, cells in rows
    )
    for line, cells in rows:
        origin = f"{path}:{line}"
        if any(cells[len(columns) :]):
            raise UsageError(f"{origin}: this row has more cells than there are headings")
        if _columns(cells) == columns or cells[0].startswith(("#", "```")):
            continue
        values = {
            column: cell for column, cell in zip(columns, cells, strict=False) if column and cell
        }
        day = read_date(values.pop("date"), f"{origin}: ", day_first) if "date" in values else None
        if not values:
            raise UsageError(f"{origin}: this row has no patient ID, accession number or study UID")
        days = {"since": day, "until": day} if day else {}
        wanted.append(replace(common, **values, **days, origin=origin))  # type: ignore[arg-type]
    if not wanted:
        raise UsageError(f"{path} has headings, but no rows")
    return wanted


def _columns(cells: list[str]) -> list[str | None]:
    return [_COLUMNS.get(re.sub("[^a-z]", "", cell.lower())) for cell in cells]


def _table(path: Path, content: str) -> tuple[list[str | None], list[tuple[int, list[str]]]]:
    """The columns and the rows, with the separator that gives the most known headings."""
    tables = []
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, [_cell(cell) for cell in row]) for row in reader]
        rows = [(line, cells) for line, cells in rows if any(cells)]
        for index, (line, cells) in enumerate(rows[:_LINES_BEFORE_HEADINGS]):
            known = list(filter(None, _columns(cells)))
            if len(known) > len(set(known)):
                raise UsageError(f"{path}:{line}: two columns mean the same; remove or rename one")
            if set(known) - {"date"}:
                tables.append((len(known), len(cells), _columns(cells), rows[index + 1 :]))
    if not tables:
        raise UsageError(
            f"{path} has no column headed PatientID, AccessionNumber or StudyInstanceUID; "
            "add a row of headings"
        )
    return max(tables, key=lambda table: table[:2])[2:]


def _cell(cell: str) -> str:
    """Without padding, or the ="..." and ' with which spreadsheets keep leading zeros."""
    return re.sub(r"""^="(.*)"$|^'""", lambda match: match[1] or "", cell.strip())
