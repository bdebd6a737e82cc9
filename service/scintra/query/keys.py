"""What a caller asks for: a level, and the values wanted for each key."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from scintra.errors import RefusedError
from scintra.store.audit_records import Subject
from scintra.store.catalog import search
from scintra.store.catalog.keys import LEVELS, storable

PATIENT_ROOT_LEVELS, STUDY_ROOT_LEVELS = LEVELS, LEVELS[1:]
UNIQUE_KEYS = {
    "PATIENT": "PatientID",
    "STUDY": "StudyInstanceUID",
    "SERIES": "SeriesInstanceUID",
    "IMAGE": "SOPInstanceUID",
}


@dataclass(frozen=True)
class Query:
    """`Query()` stands for one that could not be read."""

    level: str = ""
    keys: dict[str, list[str]] = field(default_factory=dict)  # no values: any value matches
    has_unsupported_keys: bool = False

    @classmethod
    def of(
        cls,
        level: str,
        keywords: Collection[str],
        values_of: Callable[[str], Iterable[str]],
        allowed_levels: Sequence[str] = STUDY_ROOT_LEVELS,
    ) -> Query:
        """Keep the supported keys, and add the level's unique key. Other values are never read."""
        if level not in allowed_levels:
            raise RefusedError(f"the level must be one of {', '.join(allowed_levels)}")
        supported = search.supported_at(level)
        keys = {
            keyword: list(map(storable, values_of(keyword)))
            for keyword in supported
            if keyword in keywords or keyword == UNIQUE_KEYS[level]
        }
        return cls(level, keys, has_unsupported_keys=not set(keywords) <= set(supported))

    @property
    def subject(self) -> Subject:
        """For the audit trail: the patient and study as the caller wrote them, with wildcards."""
        keywords = "PatientID", "PatientName", "StudyInstanceUID"
        return Subject(*(storable("\\".join(self.keys.get(key, ()))) for key in keywords))
