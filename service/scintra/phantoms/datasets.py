"""Phantom studies as the DICOM objects that a camera would send."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.tag import Tag

from scintra.phantoms.studies import PhantomStudy, study_of

_PLANAR = ("EnergyWindow", "Detector")
_VECTORS = {  # PS3.3 table C.8-8
    "STATIC": _PLANAR,
    "WHOLE BODY": _PLANAR,
    "DYNAMIC": (*_PLANAR, "Phase", "TimeSlice"),
    "GATED": (*_PLANAR, "RRInterval", "TimeSlot"),
    "TOMO": (*_PLANAR, "Rotation", "AngularView"),
    "GATED TOMO": (*_PLANAR, "Rotation", "RRInterval", "TimeSlot", "AngularView"),
}
_WINDOWS_KEV = ((126, 154), (108, 126))


def nm_object(study: PhantomStudy | str, seed: int = 0) -> Dataset:
    """The NM object for a phantom study, or for the default study of an acquisition type.

    The seed sets the noise and the UIDs.
    """
    study = study_of(study) if isinstance(study, str) else study
    counts = study.acquire(seed)
    sizes = dict(zip(_VECTORS[study.type], study.expected.shape, strict=False))
    dataset = _image(uid.NuclearMedicineImageStorage, "NM", study.description, counts, seed)
    drug = _item(
        Radiopharmaceutical=study.drug,
        RadionuclideTotalDose=600,
        RadionuclideCodeSequence=[
            _item(CodeValue="44588005", CodingSchemeDesignator="SCT", CodeMeaning="^99m^Technetium")
        ],
    )
    dataset.update(
        _item(
            ImageType=["ORIGINAL", "PRIMARY", study.type, "EMISSION"],
            SeriesNumber=list(_VECTORS).index(study.type) + 1,
            NumberOfFrames=len(counts),
            PixelSpacing=[study.pixel_mm] * 2,
            CountsAccumulated=int(counts.sum()),
            CorrectedImage=["NRGY", "LIN", "UNIF"],
            WindowCenter=int(counts.max()) / 2,
            WindowWidth=max(int(counts.max()), 1),
            FrameIncrementPointer=[Tag(f"{name}Vector") for name in sizes],
            RadiopharmaceuticalInformationSequence=[drug],
            PatientOrientationCodeSequence=[],
            PatientGantryRelationshipCodeSequence=[],
            EnergyWindowInformationSequence=list(map(_energy_window, range(sizes["EnergyWindow"]))),
            DetectorInformationSequence=[_detector() for _ in range(sizes["Detector"])],
        )
    )
    dataset.add_new("LargestImagePixelValue", "US", int(counts.max()))
    for (name, size), indices in zip(sizes.items(), np.indices(tuple(sizes.values())), strict=True):
        setattr(dataset, f"{name}Vector", (indices.ravel() + 1).tolist())
        if name not in ("TimeSlice", "AngularView"):
            setattr(dataset, f"NumberOf{name}s", size)
    dataset.update(_timing(study, sizes))
    return dataset


def ct_object(slice_number: int = 1, seed: int = 0) -> Dataset:
    """A slice of the CT that goes with the phantoms of the same seed."""
    y, x = np.mgrid[-64:64, -64:64] * 3.9
    body = (x / 168) ** 2 + (y / 105) ** 2 < 1
    spine = np.hypot(x, y - 55) < 18 + slice_number % 3
    values = (24 + 1000 * body + 600 * spine).astype(np.uint16)[None]
    dataset = _image(uid.CTImageStorage, "CT", "Attenuation CT", values, seed, slice_number)
    dataset.update(
        _item(
            ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
            SeriesNumber=20,
            PatientPosition="FFS",
            PixelSpacing=[3.9, 3.9],
            SliceThickness=5,
            ImagePositionPatient=[-249.6, -249.6, -5 * slice_number],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            RescaleIntercept=-1024,
            RescaleSlope=1,
            KVP=120,
            AcquisitionNumber=1,
        )
    )
    return dataset


def _item(**values: Any) -> Dataset:
    item = Dataset()
    for keyword, value in values.items():
        setattr(item, keyword, value)
    return item


def _uid(*parts: object) -> uid.UID:
    return uid.generate_uid(entropy_srcs=["phantom", *(f"{part}/" for part in parts)])


def _image(
    sop_class: str, modality: str, name: str, values: Any, seed: int, number: int = 1
) -> Dataset:
    dataset = _item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=sop_class,
        SOPInstanceUID=_uid(seed, name, number),
        StudyInstanceUID=_uid(seed, "study"),
        SeriesInstanceUID=_uid(seed, name),
        FrameOfReferenceUID=_uid(seed, "frame"),
        PositionReferenceIndicator="",
        PatientName="Phantom^Generated",
        PatientID=f"PHANTOM{seed:04d}",
        PatientBirthDate="",
        PatientSex="O",
        StudyDate="20260105",
        StudyTime="090000",
        StudyID="1",
        AccessionNumber=f"A{seed:06d}",
        ReferringPhysicianName="",
        StudyDescription="Generated phantom",
        SeriesDescription=name,
        BodyPartExamined="WHOLEBODY",
        Modality=modality,
        Manufacturer="Simulated camera",
        InstanceNumber=number,
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        Rows=values.shape[1],
        Columns=values.shape[2],
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=0,
    )
    dataset.add_new("PixelData", "OW", values.astype("<u2").tobytes())
    dataset.file_meta = FileMetaDataset(
        _item(
            MediaStorageSOPClassUID=sop_class,
            MediaStorageSOPInstanceUID=dataset.SOPInstanceUID,
            TransferSyntaxUID=uid.ExplicitVRLittleEndian,
        )
    )
    return dataset


def _energy_window(index: int) -> Dataset:
    low, high = _WINDOWS_KEV[index % 2]
    limits = _item(EnergyWindowLowerLimit=low, EnergyWindowUpperLimit=high)
    return _item(EnergyWindowRangeSequence=[limits])


def _detector() -> Dataset:
    return _item(
        CollimatorType="PARA",
        FocalDistance=None,
        ImagePositionPatient=None,
        ImageOrientationPatient=None,
    )


def _timing(study: PhantomStudy, sizes: dict[str, int]) -> Dataset:
    timing = Dataset()
    if len(sizes) == len(_PLANAR):
        timing.ActualFrameDuration = study.frame_ms
        timing.CountRate = round(study.expected.sum() * 1000 / study.frame_ms)
    if study.type == "WHOLE BODY":
        timing.ScanVelocity, timing.ScanLength = 2, 1800
    if "Phase" in sizes:
        phase = {"NumberOfFramesInPhase": sizes["TimeSlice"], "ActualFrameDuration": study.frame_ms}
        timing.PhaseInformationSequence = [
            _item(PhaseDelay=0, PauseBetweenFrames=0, **phase) for _ in range(sizes["Phase"])
        ]
    if "TimeSlot" in sizes:
        timing.GatedInformationSequence = _gated_information(sizes["TimeSlot"])
    if "Rotation" in sizes:
        timing.RotationInformationSequence = [
            _item(
                StartAngle=study.start_angle_deg,
                AngularStep=6,
                RotationDirection="CW",
                ScanArc=6 * sizes["AngularView"],
                ActualFrameDuration=study.frame_ms,
                NumberOfFramesInRotation=sizes["AngularView"],
            )
        ]
    return timing


def _gated_information(slots: int) -> Sequence[Dataset]:
    accepted, beat_ms = 600, 800
    data = _item(
        FrameTime=beat_ms / slots,
        IntervalsAcquired=accepted,
        IntervalsRejected=24,
        TimeSlotInformationSequence=[
            _item(TimeSlotTime=accepted * beat_ms / slots) for _ in range(slots)
        ],
    )
    return [_item(DataInformationSequence=[data])]
