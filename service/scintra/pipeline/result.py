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

    def __post_init__(self) -> None:
        if self.notes:  # so that whatever records the facts records these too
            object.__setattr__(self, "facts", self.facts | {"notes": list(self.notes)})

    @property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences for whoever uses it. They name no patient."""
        return tuple(dict.fromkeys(self.dicom.notes))
