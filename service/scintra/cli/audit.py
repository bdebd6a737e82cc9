"""`scintra audit`"""

import csv
import json
import re
import sys
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from scintra.cli.opening import opened
from scintra.cli.options import AsJson, ConfigFile
from scintra.cli.output import print_json, say
from scintra.errors import UsageError
from scintra.system.words import counted, local_time, spreadsheet_cell

if TYPE_CHECKING:
    from scintra.store.audit_records import AuditRecord
    from scintra.store.store import Store

Records = Iterable["AuditRecord"]


def audit(
    config_file: ConfigFile = None,
    patient: Annotated[
        str | None, typer.Option(help="A patient ID or, if no patient has that ID, part of a name.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Part of a patient's name.")] = None,
    uid: Annotated[str | None, typer.Option(help="A study, series or instance UID.")] = None,
    event: Annotated[list[str] | None, typer.Option(help="Such as derived; repeatable.")] = None,
    peer: Annotated[str | None, typer.Option(help="A peer's name in the config.")] = None,
    since: Annotated[str | None, typer.Option(help="2026-01-31, or 2026-01-31T08:00.")] = None,
    until: Annotated[
        str | None, typer.Option(help="As for --since; a date includes the whole day.")
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Check the hash chain.")] = False,
    head: Annotated[
        str | None,
        typer.Option(help="An audit head from the log, to find in the trail."),
    ] = None,
) -> None:
    """Search, export or verify the audit trail."""
    from scintra.store.audit_records import COLUMNS, Event
    from scintra.store.catalog.audit_search import AuditSearch, search

    if as_json and as_csv:
        raise UsageError("choose one of --json and --csv")
    for option, value in {"patient": patient, "name": name, "uid": uid, "peer": peer}.items():
        if value is not None and not value.strip():
            raise UsageError(f"--{option} is empty; give it a value, or leave it out")
    events = [written.strip().lower() for written in event or ()]
    for wrong in set(events) - set(Event):
        raise UsageError(f"there is no event {wrong!r}; choose from {', '.join(sorted(Event))}")
    times = _parse_time(since), _parse_time(until, end=True)
    wanted = AuditSearch(patient and patient.strip(), uid, events, peer, *times, name)
    with opened(config_file) as (_, store):
        if verify or head:
            _verify(store, head, as_json)
        elif as_csv:
            _print_csv(COLUMNS, search(store, wanted))
        else:
            (_print_array if as_json else _print_lines)(search(store, wanted))


def _parse_time(written: str | None, *, end: bool = False) -> datetime | None:
    if written is None:
        return None
    try:
        moment = datetime.fromisoformat(written.strip()).astimezone()
        return moment + timedelta(days=end and len(written.strip()) <= len("2026-01-31"))
    except ValueError, OverflowError:
        raise UsageError(f"write {written!r} in the form 2026-01-31 or 2026-01-31T08:00") from None


def _verify(store: Store, logged: str | None, as_json: bool) -> None:
    from scintra.store.audit_records import Head
    from scintra.store.catalog.audit_rows import verify

    match = re.fullmatch(r"(\d+):([0-9a-f]{64})", (logged or "").strip().lower())
    if logged and not match:
        raise UsageError("--head takes NUMBER:HASH, as in the log's `audit head` lines")
    head, fault = verify(store, Head(int(match[1]), match[2]) if match else None)
    if as_json:
        print_json({"intact": not fault, "records": head.number, "head": str(head), "fault": fault})
    elif fault:
        say(f"The audit trail is broken: {fault}.")
    else:
        say(f"The audit trail is intact: {counted(head.number, 'record')}, with the head {head}")
    if fault:
        raise typer.Exit(1)


def _print_lines(records: Records) -> None:
    from scintra.store.audit_records import in_brief

    for record in records:
        patient = f"{record.patient_name} {record.patient_id}".strip()
        start = f"{record.number:>6}  {local_time(record.time)}  {record.event:<19}"
        say("  ".join(filter(None, [start, record.peer, patient, in_brief(record)])))


def _print_array(records: Records) -> None:
    """One record at a time, because years of records may not fit in memory."""
    print("[", end="")
    for index, record in enumerate(records):
        print("," if index else "", json.dumps(vars(record)), sep="\n", end="")
    print("\n]")


def _print_csv(columns: list[str], records: Records) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(columns)
    for record in records:
        cells = vars(record) | {"details": json.dumps(record.details, ensure_ascii=False)}
        writer.writerow(spreadsheet_cell(cells[column]) for column in columns)
