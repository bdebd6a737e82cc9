"""Rows as the rest of Scintra sees them: frozen and typed."""

from dataclasses import dataclass

from scintra.store.catalog.states import Audience, Commitment, DeliveryState, ObjectState, Relation


@dataclass(frozen=True)
class Description:
    """The columns that come from an object and its file."""

    file: str
    size: int
    sha256: str
    checksum: str
    syntax: str
    patient_id: str
    patient_name: str
    birth_date: str
    sex: str
    study_uid: str
    study_date: str
    study_time: str
    accession: str
    study_id: str
    study_description: str
    referrer: str
    series_uid: str
    modality: str
    series_number: str
    series_description: str
    series_date: str
    series_time: str
    body_part: str
    sop_uid: str
    sop_class: str
    instance_number: str
    image_type: str
    image_id: str
    frames: str
    pixel_rows: str
    pixel_columns: str
    bits_allocated: str
    name_key: str
    other_names: str
    referrer_key: str


@dataclass(frozen=True)
class ObjectRow(Description):
    """An object as it was received, or a result. schema.py explains the columns."""

    id: int
    created: str
    audience: Audience | None
    committed: bool
    replaced_by: int | None
    source_id: int | None
    source_study_uid: str | None
    label: str | None
    deidentified: bool
    peer: str | None
    calling_ae: str | None
    called_ae: str | None
    plan: str | None
    state: ObjectState | None  # the column "fate"; a result has none
    reason: str | None
    attempts: int
    relation: Relation | None
    duplicate_of: int | None
    uids_by_patient: bool
    expired: str | None  # when retention deleted it; none while it is stored


@dataclass(frozen=True)
class WaitingRow:
    """What is needed of a waiting object to choose when it is worked on."""

    id: int
    size: int
    modality: str
    plan: str | None
    reason: str | None
    attempts: int


@dataclass(frozen=True)
class InstanceRow(ObjectRow):
    """An object that was selected for a retrieval."""

    person: str  # what tells patients apart, besides the ID


@dataclass(frozen=True)
class StudyRow:
    """One patient's study. Each value is from the last of its objects that has one."""

    id: int
    last_object: int
    received: str
    study_uid: str
    person: str  # tells apart the patients who share a study UID
    patient_id: str
    patient_name: str
    study_date: str
    accession: str
    study_description: str
    names: str
    ids: str


@dataclass(frozen=True)
class DeliveryRow:
    """A delivery, with what is needed of its object."""

    id: int
    object_id: int
    destination: str
    created: str
    state: DeliveryState
    reason: str | None
    attempts: int
    last_attempt: str | None
    commitment: Commitment | None
    asked: str | None
    wanted_by: int | None
    # From the object.
    file: str
    size: int
    sha256: str
    checksum: str
    syntax: str
    sop_class: str
    sop_uid: str
    series_uid: str
    study_uid: str
    patient_id: str
    patient_name: str
    audience: Audience | None
    relation: Relation | None
    replaced_by: int | None
    source_id: int | None


@dataclass(frozen=True)
class DeliverySummary:
    """The part of a delivery that is kept even after its object has expired."""

    object_id: int
    destination: str
    state: DeliveryState
    reason: str | None
    last_attempt: str | None
    commitment: Commitment | None


@dataclass(frozen=True)
class CommitmentRequestRow:
    id: int
    created: str
    peer: str
    called_ae: str
    calling_ae: str
    address: str
    uid: str
    refs: str  # JSON: pairs of SOP class and instance


@dataclass(frozen=True)
class KnownPeerRow:
    name: str
    ae_title: str
    address: str
    in_use: bool
    mount_point: str | None


@dataclass(frozen=True)
class ArrivalRow:
    """An object that a fetch has brought."""

    sop_uid: str
    patient_id: str


@dataclass(frozen=True)
class FileRow:
    """An object's file, and the hash that it must have."""

    id: int
    file: str
    sha256: str
