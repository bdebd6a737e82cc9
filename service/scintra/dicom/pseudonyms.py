"""Stand-ins for identifiers. They are the same under one secret and can't be undone without it."""

import hmac
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Self

from pydicom import Dataset

from scintra.dicom.attributes import text
from scintra.dicom.identity import patient_and_study
from scintra.dicom.uids import derived_uid
from scintra.errors import UsageError

_SHORTEST_SECRET = 24


def read_secret(path: Path) -> bytes:
    fix = "make one with: openssl rand -hex 32"
    try:
        with path.open("rb") as file:
            secret = file.read(4096).strip()
    except OSError as error:
        raise UsageError(f"the secret {path} can't be read ({error.strerror}); {fix}") from None
    if len(secret) < _SHORTEST_SECRET:
        raise UsageError(f"the secret {path} is under {_SHORTEST_SECRET} characters; {fix}")
    return secret


@dataclass(frozen=True)
class Pseudonyms:
    secret: bytes = field(repr=False)
    patient: str = field(repr=False)

    @classmethod
    def of(cls, dataset: Dataset, secret: bytes) -> Self:
        patient_id, name, study = patient_and_study(dataset)
        named = name and f"{name} {text(dataset, 'PatientBirthDate')}"
        return cls(secret, patient_id or named or study)

    @property
    def patient_id(self) -> str:
        return f"ANON{self._keyed('patient', self.patient)[:16].upper()}"

    def uid(self, uid: str) -> str:
        return uid and derived_uid(self._keyed("uid", uid))

    def shifted(self, moment: str) -> str:
        """A date, or date and time, moved back by whole days: the same for all of a patient's."""
        days = timedelta(365 + int(self._keyed("days", self.patient), 16) % 3650)
        if match := re.fullmatch(r"(\d{4})[.-]?(\d\d)[.-]?(\d\d)([\d.+-]*)", moment):
            with suppress(ValueError, OverflowError):
                day = date(int(match[1]), int(match[2]), int(match[3])) - days
                return day.isoformat().replace("-", "") + match[4]
        return ""

    def _keyed(self, *parts: str) -> str:
        return hmac.new(self.secret, json.dumps(parts).encode(), "sha256").hexdigest()
