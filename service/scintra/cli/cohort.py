"""The options with which `evaluate` and `study` choose scans: a folder, or the node's store."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scintra.cli.options import ConfigFile
from scintra.errors import UsageError

if TYPE_CHECKING:
    from scintra.evidence.reports.cohort import Cohort
    from scintra.fetching.wanted import Wanted

OptionalSource = Annotated[
    Path | None,
    typer.Argument(
        metavar="[IN]", help="A DICOM file, or a folder tree. Leave it out to use the node's store."
    ),
]
Rule = Annotated[str, typer.Option(metavar="NAME", help="Stored scans that this rule matched.")]
Since = Annotated[
    str, typer.Option(metavar="DATE", help="Stored scans from this study date, as 2026-01-31.")
]
Until = Annotated[str, typer.Option(metavar="DATE", help="Stored scans up to this study date.")]
Description = Annotated[str, typer.Option(help="Stored scans with this in the study description.")]
PatientId = Annotated[str, typer.Option(help="Stored scans of this patient.")]
Accession = Annotated[str, typer.Option(help="Stored scans with this accession number.")]
ListFile = Annotated[
    Path | None,
    typer.Option("--list", metavar="FILE", help="Stored scans in this CSV file, as for fetch."),
]

_OPTIONS = "--rule, --since, --until, --description, --patient-id, --accession or --list"


@dataclass(frozen=True)
class StoreChoice:
    """A scan must meet every condition that is given."""

    config_file: ConfigFile = None
    rule: Rule = ""
    since: Since = ""
    until: Until = ""
    description: Description = ""
    patient_id: PatientId = ""
    accession: Accession = ""
    list_file: ListFile = None

    @property
    def is_given(self) -> bool:
        return any(str(value or "").strip() for value in astuple(self)[1:])

    def searches(self) -> list[Wanted]:
        from scintra.fetching.lists import read_list
        from scintra.fetching.wanted import Wanted
        from scintra.system.dates import read_date

        first, last = (read_date(day) if day else None for day in (self.since, self.until))
        words = self.patient_id.strip(), self.accession.strip(), "", self.description.strip()
        common = Wanted(*words, first, last)
        return read_list(self.list_file, common) if self.list_file else [common]


def source_and_out(
    first: Path | None, second: Path | None, choice: StoreChoice
) -> tuple[Path | None, Path]:
    """For a command whose arguments are IN and OUT. With scans from the store, there is no IN."""
    if second:
        return first, second
    if first and choice.is_given:
        return None, first
    raise UsageError(f"give IN and OUT; or give OUT, and choose stored scans with {_OPTIONS}")


def open_cohort(
    source: Path | None, choice: StoreChoice, out: Path, command: str, *, xray: bool = False
) -> Cohort:
    """For stored scans, this records in the audit trail that `command` reads them."""
    from scintra.evidence.reports.cohort import Cohort

    if source and choice.is_given:
        raise UsageError(f"{_OPTIONS} choose scans from the node's store; leave out {source}")
    if source:
        return Cohort.of_path(source, out)
    if not choice.is_given:
        raise UsageError(f"say which scans: give a file or a folder, or use {_OPTIONS}")
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file; OUT must be a folder")
    return _from_store(choice, out, command, xray)


def _from_store(choice: StoreChoice, out: Path, command: str, xray: bool) -> Cohort:
    from scintra.cli.opening import opened
    from scintra.evidence.reports.cohort import Cohort, ScanFile
    from scintra.fetching.from_store import audit_export, choose_cohort
    from scintra.store.files.digests import StoredFile
    from scintra.store.files.handle import FileHandle
    from scintra.system.user import user_name

    searches = choice.searches()
    with opened(choice.config_file) as (config, store):
        chosen = choose_cohort(store, config, searches, choice.rule.strip(), xray=xray)
        if not (chosen.scans or chosen.in_conflict):
            raise UsageError(
                "no raw scan in the node's store matches; check the options, "
                "or bring the scans in with `scintra fetch`"
            )
        audit_export(store, chosen.scans, user_name(), command, out)
        files: dict[str, ScanFile] = {
            f"object {row.id}": FileHandle(store.files, StoredFile.of(row)) for row in chosen.scans
        }
    # Reports show the reasons, so only the names may identify a patient.
    missing = {
        str(search): "no raw scan in the node's store matches this row of the list"
        for search in chosen.not_found
    } | {
        f"object {number}": f"it is in a conflict; decide it with `scintra settle {second}`"
        for number, second in chosen.in_conflict.items()
    }
    return Cohort("this part of the node's store", files, missing=missing)
