"""De-identify dates. All of a patient's dates move back equally, so intervals do not change.

A date that other people can know, such as a calibration date, is never shifted: comparing it with
its shifted value would reveal the shift.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

from pydicom import Dataset
from pydicom.datadict import keyword_for_tag

from scintra.dicom.io.attributes import elements, standard_vr, text, texts
from scintra.dicom.io.draft import Draft

_VERSION_KEYWORDS = ("ContextGroupVersion", "ContextGroupLocalVersion")
# Words in the keywords of dates that belong to equipment, products, documents or the site.
_NON_PATIENT_DATES = re.compile(
    "Version|Calibration|Manufacture|Installation|Expir|Inventory|SourceStrength|Ethics|"
    "Effective|InformationIssue|HangingProtocol|ProcedureCreation|ProcedureLastModified|GPS"
)
# Dates outside this range are placeholders that devices write: 19000101, 19700101, 99991231.
_REAL_DATE_RANGE = (date(1970, 1, 3), date(2999, 12, 31))
_DUMMIES = {"DA": "19000101", "DT": "19000101", "TM": "000000"}


@dataclass(frozen=True)
class Dates:
    shift: timedelta
    dataset_dates: frozenset[str]

    @classmethod
    def of(cls, dataset: Dataset, shift: timedelta) -> Self:
        tags = (found.tag for found in elements(dataset) if standard_vr(found.tag) in ("DA", "DT"))
        return cls(shift, frozenset(text(dataset, tag)[:8] for tag in tags))

    def clean(self, draft: Draft, tag: int, vr: str, action: str | None) -> None:
        """Shift a patient's date. To any other date, apply `action` from the basic profile."""
        keyword = keyword_for_tag(tag)
        if keyword in _VERSION_KEYWORDS and self._is_version(text(draft.dataset, tag)):
            return
        if not _NON_PATIENT_DATES.search(keyword):
            if vr != "TM":
                draft.put_text(tag, "\\".join(map(self._shifted, texts(draft.dataset, tag))), vr)
        elif action in ("D", "Z"):
            draft.put_text(tag, _DUMMIES[vr] if action == "D" else "", vr)
        else:
            draft.remove(tag)

    def _is_version(self, value: str) -> bool:
        """Whether it is a real version: a date with no time, and not the date of the scan.

        Some devices write the date of the scan in the version attributes.
        """
        whole_day = re.fullmatch(r"(199\d|20\d\d)\d{4}0*(\.0+)?", value)
        return bool(whole_day) and value[:8] not in self.dataset_dates

    def _shifted(self, moment: str) -> str:
        if match := re.fullmatch(r"(\d{4})[.-]?(\d\d)[.-]?(\d\d)([\d.+-]*)", moment):
            with suppress(ValueError):
                day = date(int(match[1]), int(match[2]), int(match[3]))
                if not _REAL_DATE_RANGE[0] <= day <= _REAL_DATE_RANGE[1]:
                    return _DUMMIES["DA"]
                return f"{day - self.shift:%Y%m%d}{match[4]}"
        return ""
