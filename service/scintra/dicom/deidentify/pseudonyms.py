"""Pseudonyms for identifiers. They are repeatable with the secret, and irreversible without it."""

import hmac
import json
import re
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Self

from pydicom import Dataset

from scintra.dicom.identity import patient_and_study
from scintra.dicom.io.attributes import items, text
from scintra.dicom.uids import derived_uid
from scintra.errors import UsageError

_SHORTEST_SECRET = 24
_PLACEHOLDER = re.compile(
    r"0*|x{3,}|na|unk|noid|noname|(anon|anonym(ous|i[sz]ed)?|unknown|none|null|removed|patient)+"
)


def read_secret(path: Path) -> bytes:
    fix = "make one with: openssl rand -hex 32"
    try:
        with path.open("rb") as file:
            secret = file.read(4096).strip()
    except OSError as error:
        raise UsageError(f"the secret {path} can't be read ({error.strerror}); {fix}") from None
    if len(secret) < _SHORTEST_SECRET:
        raise UsageError(f"the secret {path} is shorter than {_SHORTEST_SECRET} characters; {fix}")
    return secret


def patient_key(dataset: Dataset) -> tuple[str, ...]:
    """The values that identify this patient. Pseudonyms depend on them, so they must not change."""
    patient_id, name, study = patient_and_study(dataset)
    birth_date, issuers = text(dataset, "PatientBirthDate"), issuers_of(dataset)
    if not is_placeholder(patient_id):
        return (patient_id, *issuers)
    if not is_placeholder(name):
        return (f"{name} {birth_date}", *filter(None, [patient_id]), *issuers)
    # There is no ID or name, so each study is treated as a separate patient.
    study = study or text(dataset, "SeriesInstanceUID") or text(dataset, "SOPInstanceUID")
    return (study, *filter(None, (patient_id, name, birth_date)), *issuers)


def is_placeholder(value: str) -> bool:
    """Whether an ID or a name is empty, or what people and programs write for an unknown one."""
    return bool(_PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", value.casefold())))


def issuers_of(dataset: Dataset) -> tuple[str, ...]:
    """An ID is unique only among those of its issuer (PS3.3 10.15)."""
    qualifiers = items(dataset, "IssuerOfPatientIDQualifiersSequence")
    universal = text(qualifiers[0], "UniversalEntityID") if qualifiers else ""
    local = text(dataset, "IssuerOfPatientID")
    return ("issuer", local, universal) if local or universal else ()


@dataclass(frozen=True)
class Pseudonyms:
    secret: bytes = field(repr=False)
    patient: tuple[str, ...] = field(repr=False)
    uids_by_patient: bool = False

    @classmethod
    def of(cls, dataset: Dataset, secret: bytes, uids_by_patient: bool = False) -> Self:
        patient = patient_key(dataset)
        # If more than one value is needed to identify the patient, the UIDs depend on them too.
        return cls(secret, patient, uids_by_patient or len(patient) > 1)

    @property
    def patient_id(self) -> str:
        return f"ANON{self._keyed_hash('patient', *self.patient)[:16].upper()}"

    @property
    def date_shift(self) -> timedelta:
        """The time that is subtracted from all of this patient's dates."""
        return timedelta(365 + int(self._keyed_hash("days", *self.patient), 16) % 3650)

    def study_id(self, study_uid: str) -> str:
        return self._keyed_hash("study", study_uid, *self.patient)[:16].upper()

    def uid(self, uid: str) -> str:
        patient = self.patient if self.uids_by_patient else ()
        return uid and derived_uid(self._keyed_hash("uid", uid, *patient))

    def _keyed_hash(self, *parts: str) -> str:
        return hmac.new(self.secret, json.dumps(parts).encode(), "sha256").hexdigest()
