"""`scintra fetch`"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scintra.cli.options import AsJson, ConfigFile
from scintra.cli.output import print_json, print_table, say
from scintra.errors import UsageError
from scintra.system.progress import with_progress
from scintra.system.words import counted

if TYPE_CHECKING:
    from scintra.config.model import Config
    from scintra.store.store import Store


class Via(StrEnum):
    GET = "get"
    MOVE = "move"


def fetch(
    peer: Annotated[str, typer.Argument(metavar="PEER", help="The archive's name in the config.")],
    rule: Annotated[str, typer.Option(help="The rule to pull the studies through.")],
    config_file: ConfigFile = None,
    since: Annotated[str | None, typer.Option(help="The first study date, as 2026-01-31.")] = None,
    until: Annotated[str | None, typer.Option(help="The last study date.")] = None,
    description: Annotated[str, typer.Option(help="A part of the study's description.")] = "",
    patient_id: str = "",
    accession: str = "",
    list_file: Annotated[
        Path | None, typer.Option("--list", help="A CSV file of patient IDs or accession numbers.")
    ] = None,
    via: Annotated[
        Via, typer.Option(case_sensitive=False, help="C-GET or C-MOVE, for a peer with a port.")
    ] = Via.GET,
    parallel: Annotated[int, typer.Option(min=1, max=16, help="Studies to ask for at once.")] = 2,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the studies, and stop.")] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Pull what was pulled before, too.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find NM studies on a PACS, and pull them through a rule."""
    from scintra.config.loading import load_config
    from scintra.fetching.fetch import checked_rule, fetch_studies
    from scintra.fetching.finding import find_studies
    from scintra.fetching.lists import read_list
    from scintra.fetching.pulling import Puller
    from scintra.fetching.wanted import Wanted
    from scintra.system.dates import read_date
    from scintra.system.logs import configure_logging

    config = load_config(config_file)
    chosen = checked_rule(config, peer, rule, via.value)
    first, last = (read_date(day) if day else None for day in (since, until))
    common = Wanted(patient_id.strip(), accession.strip(), "", description.strip(), first, last)
    if not (list_file or common.identifiers or first or last or common.description.strip("*")):
        raise UsageError("say which studies: give dates, a description, an ID or a list")
    searches = read_list(list_file, common) if list_file else [common]
    found = find_studies(config, config.peers[peer], searches)
    report: dict[str, Any] = {
        "studies": list(map(asdict, found.studies)),
        "not_found": list(map(str, found.missing)),
        "incomplete": found.incomplete,
        "without_description": found.without_description,
    }
    if found.studies and not dry_run:
        configure_logging(quiet=True)
        with _store_with_a_node(config) as store:
            puller = Puller(config, store, peer, chosen, via.value)
            summary = fetch_studies(puller, found.requests, parallel, again, with_progress)
        report |= asdict(summary)
    if as_json:
        print_json(report)
    else:
        _show(report)
    if found.missing or found.incomplete or report.get("failed"):
        raise typer.Exit(1)


@contextmanager
def _store_with_a_node(config: Config) -> Iterator[Store]:
    """A running node does the work. If there is none, one runs here until the work is done."""
    from scintra.fetching.fetch import wait_until_idle
    from scintra.node import Node
    from scintra.store.folder_lock import folder_is_in_use
    from scintra.store.store import Store

    if folder_is_in_use(config.node.data_dir):
        with Store(config.node) as store:
            yield store
    else:
        with Node(config) as node:
            yield node.store
            wait_until_idle(config, node.store)


def _patient(study: dict[str, str]) -> str:
    return study["patient_id"] or f"(no ID) {study['patient_name']}"


def _show(report: dict[str, Any]) -> None:
    found = f"Found {counted(len(report['studies']), 'study', 'studies')}"
    if "fetched" in report:
        before = report["already_fetched"]
        say(
            f"{found}, and fetched {report['fetched']:,}"
            + (f"; {before:,} had been fetched before." if before else ".")
        )
        say("`scintra status` shows the state of their objects.")
    else:
        if rows := [
            [s["date"], _patient(s), s["accession"], s["description"]] for s in report["studies"]
        ]:
            print_table(("Date", "Patient ID", "Accession", "Description"), rows)
        say(f"{found}.")
    if skipped := report["without_description"]:
        say(
            f"Skipped {counted(skipped, 'study', 'studies')} with no description; "
            "to see them, leave out --description."
        )
    for reason in report["incomplete"]:
        say(f"there may be more: {reason}")
    for study in report.get("failed", ()):
        say(f"failed: {study['date']} {_patient(study)} {study['accession']}: {study['reason']}")
    for wanted in report["not_found"]:
        say(f"not found: {wanted}")
