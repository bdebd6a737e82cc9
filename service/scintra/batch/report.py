"""The outcome of processing one file."""

from dataclasses import dataclass, field
from typing import Literal

Outcome = Literal["reduced", "copied", "skipped", "refused", "failed"]


@dataclass(frozen=True)
class WrittenFile:
    path: str
    label: str
    already_there: bool
    facts: dict[str, object] = field(default_factory=dict)
    replaced: bool = False  # it took the place of an earlier result of the same scan


@dataclass(frozen=True)
class Report:
    file: str
    outcome: Outcome
    reason: str = ""
    results: tuple[WrittenFile, ...] = ()
