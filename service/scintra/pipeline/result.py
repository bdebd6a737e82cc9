"""What the pipeline gives back."""

from dataclasses import dataclass, field

from scintra.dicom.reading import DicomObject


@dataclass(frozen=True)
class Result:
    dicom: DicomObject
    label: str
    file_tag: str = ""  # for file names: it differs wherever the settings do
    facts: dict[str, object] = field(default_factory=dict)  # for the audit trail
    unchanged: bool = False  # then `dicom` is the source itself
    notes: tuple[str, ...] = ()  # plain sentences for whoever uses it; they name no patient

    def __post_init__(self) -> None:
        notes = tuple(dict.fromkeys((*self.notes, *self.dicom.notes)))
        object.__setattr__(self, "notes", notes)
        if notes:  # so that whatever records the facts records these too
            object.__setattr__(self, "facts", self.facts | {"notes": list(notes)})
