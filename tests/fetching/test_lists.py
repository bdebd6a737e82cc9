from datetime import date

import pytest

from scintra.errors import UsageError
from scintra.fetching.lists import read_list
from scintra.fetching.wanted import Wanted

CLEAN = "PatientID,AccessionNumber,StudyDate\n007,A1,2026-01-31\nÜ8,,\n"
EXPECTED = [("007", "A1", date(2026, 1, 31)), ("Ü8", "", None)]


def read(text, tmp_path, encoding="utf-8"):
    (tmp_path / "list.csv").write_bytes(text.encode(encoding))
    return [
        (w.patient_id, w.accession, w.since) for w in read_list(tmp_path / "list.csv", Wanted())
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((",", separator) for separator in (",", ";", "\t", "|", " , ")),
        *(("\n", end) for end in ("\r\n", "\r", "\n\n", ",,\n", "\n,,\n")),
        *(
            ("2026-01-31", day)
            for day in (
                "20260131",
                "31/01/2026",
                "1/31/2026",
                "31.01.2026",
                "31 Jan 2026",
                "2026-01-31 00:00:00",
            )
        ),
        *(("007", cell) for cell in ('"007"', '="007"', "'007")),
        ("PatientID", "\ufeffpatient id"),
        ("PatientID,AccessionNumber", "Bone audit, spring\nsep=,\nMRN,Accession No."),
        ("StudyDate", "StudyDate,Notes"),
    ],
)
def test_a_list_as_people_save_it_reads_as_the_clean_one(old, new, tmp_path):
    assert read(CLEAN.replace(old, new), tmp_path) == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        *(
            ("2026-01-31", day, ":2: write the date")
            for day in ("01/02/2026", "31/01/26", "Jan 2026", "46053", "soon")
        ),
        ("007", "1.23457E+11", ":2: .*spreadsheet has rounded"),
        ("2026-01-31", "46053", ":2: .*format the column as dates"),
        ("007", "0*", ":2: .*other patients"),
        ("007,A1", ",", ":2: this row has no patient ID"),
        ("A1", "A,1", ":2: this row has more cells"),
        ("PatientID,AccessionNumber", "Who,What", "no column headed"),
        ("AccessionNumber", "MRN", ":1: two columns"),
    ],
)
def test_what_is_ambiguous_gets_its_line_and_a_fix(old, new, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        read(CLEAN.replace(old, new), tmp_path)


@pytest.mark.parametrize(
    ("clear", "unclear"), [("31/01/2026", "03/02/2026"), ("1/31/2026", "2/3/2026")]
)
def test_a_date_that_can_mean_only_one_day_shows_how_the_others_are_written(
    clear, unclear, tmp_path
):
    rows = read(f"MRN,Date\n1,{unclear}\n2,{clear}\n3,2026-04-05\n", tmp_path)
    assert [row[2] for row in rows] == [date(2026, 2, 3), date(2026, 1, 31), date(2026, 4, 5)]
    with pytest.raises(UsageError, match=":2: write the date"):
        read(f"MRN,Date\n1,{unclear}\n2,31/01/2026\n3,1/31/2026\n", tmp_path)


def test_another_encoding_gets_a_message_that_says_so(tmp_path):
    with pytest.raises(UsageError, match="CSV UTF-8"):
        read(CLEAN, tmp_path, "cp1252")
