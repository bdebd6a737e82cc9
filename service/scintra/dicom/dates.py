"""De-identify dates. The patient's own move back together, so that intervals hold.

A date that others can know is never shifted, since its shifted value would give the shift away.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

from pydicom import Dataset
from pydicom.datadict import keyword_for_tag

from scintra.dicom.attributes import elements, standard_vr, text, texts
from scintra.dicom.draft import Draft

_PUBLISHED = ("ContextGroupVersion", "ContextGroupLocalVersion")
# Words in the keywords of dates that belong to equipment, products, documents or the site.
_NOT_THE_PATIENTS = re.compile(
    "Version|Calibration|Manufacture|Installation|Expir|Inventory|SourceStrength|Ethics|"
    "Effective|InformationIssue|HangingProtocol|ProcedureCreation|ProcedureLastModified|GPS"
)
# Outside these, a date is what a device writes when it has none: 19000101, 19700101, 99991231.
_REAL_DAYS = (date(1970, 1, 3), date(2999, 12, 31))
_DUMMIES = {"DA": "19000101", "DT": "19000101", "TM": "000000"}


@dataclass(frozen=True)
class Dates:
    shift: timedelta
    own_days: frozenset[str]

    @classmethod
    def of(cls, dataset: Dataset, shift: timedelta) -> Self:
        tags = (found.tag for found in elements(dataset) if standard_vr(found.tag) in ("DA", "DT"))
        return cls(shift, frozenset(text(dataset, tag)[:8] for tag in tags))

    def clean(self, draft: Draft, tag: int, vr: str, action: str | None) -> None:
        """`action` is the basic profile's, and applies to what is not the patient's own."""
        keyword = keyword_for_tag(tag)
        if keyword in _PUBLISHED and self._is_version(text(draft.dataset, tag)):
            return
        if not _NOT_THE_PATIENTS.search(keyword):
            if vr != "TM":
                draft.put_text(tag, "\\".join(map(self._shifted, texts(draft.dataset, tag))), vr)
        elif action in ("D", "Z"):
            draft.put_text(tag, _DUMMIES[vr] if action == "D" else "", vr)
        else:
            draft.remove(tag)

    def _is_version(self, value: str) -> bool:
        """A version is a day with no time. Some devices write the day of the scan there."""
        whole_day = re.fullmatch(r"(199\d|20\d\d)\d{4}0*(\.0+)?", value)
        return bool(whole_day) and value[:8] not in self.own_days

    def _shifted(self, moment: str) -> str:
        if match := re.fullmatch(r"(\d{4})[.-]?(\d\d)[.-]?(\d\d)([\d.+-]*)", moment):
            with suppress(ValueError):
                day = date(int(match[1]), int(match[2]), int(match[3]))
                if not _REAL_DAYS[0] <= day <= _REAL_DAYS[1]:
                    return _DUMMIES["DA"]
                return f"{day - self.shift:%Y%m%d}{match[4]}"
        return ""
