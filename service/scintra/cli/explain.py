"""`scintra explain`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scintra.cli.options import AsJson, ConfigFile
from scintra.cli.output import print_json, say
from scintra.errors import RefusedError, ScintraError, UnreadableError

if TYPE_CHECKING:
    from scintra.config.model import Config, Rule
    from scintra.dicom.io.reading import DicomObject
    from scintra.routing.dry_run import RuleVerdict


def explain(
    file: Annotated[Path, typer.Argument(metavar="OBJECT", exists=True, dir_okay=False)],
    config_file: ConfigFile = None,
    called_ae: Annotated[
        str | None, typer.Option(help="The AE title that it is sent to. Default: the node's own.")
    ] = None,
    calling_ae: Annotated[str | None, typer.Option(help="The sender's AE title.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show which rules a DICOM file would match, and what results they would make."""
    from scintra.config.loading import load_config
    from scintra.dicom.io.reading import read_file
    from scintra.routing.dry_run import dry_run

    config = load_config(config_file)
    called_ae = (called_ae or config.node.ae_title).strip()
    try:
        source = read_file(file)
        run = dry_run(config, source, called_ae, calling_ae and calling_ae.strip())
    except UnreadableError as error:
        raise UnreadableError(f"{file}: {error}") from None
    for rule, verdict in zip(config.rules, run.rules, strict=True):
        if verdict.matches and (rule.aims_at_counts or (rule.thin and rule.thin.patients)):
            _compare_with_stored_scans(config, source, rule, verdict)
    if as_json:
        print_json(asdict(run))
    else:
        say(f"{file.name}: {run.object}, sent to {called_ae}")
        if run.turned_away:
            say(f"The node would refuse the association: {run.turned_away}.")
        for verdict in run.rules:
            say()
            say(f"{verdict.rule}: {'matches' if verdict.matches else 'does not match'}")
            refusal = [f"refused: {verdict.refused}"] if verdict.refused else []
            for line in (*verdict.failed_conditions, *verdict.makes, *refusal):
                say(f"  - {line}")
            for note in verdict.notes:
                say(f"  {note}")
        if not any(verdict.matches for verdict in run.rules):
            say()
            say("No rule matches, so the object would be kept as unrouted.")
    if any(verdict.refused for verdict in run.rules):
        raise typer.Exit(1)


def _compare_with_stored_scans(
    config: Config, source: DicomObject, rule: Rule, verdict: RuleVerdict
) -> None:
    """As the node would: a stored scan may share this one's series, or its row of patients."""
    from scintra.processing.checks import check_with_other_objects
    from scintra.store.catalog import series
    from scintra.store.catalog.database import sqlite_file
    from scintra.store.catalog.object_rows import describe
    from scintra.store.files.digests import StoredFile
    from scintra.store.store import Store

    found = describe(source, StoredFile("", 0, "", ""))
    try:
        if not config.node.catalog_url:
            sqlite_file(config.node).stat()
        with Store(config.node) as store:
            in_series = series.count_like_objects(store, found)
            visits = series.related_visits(store, found)
    except FileNotFoundError:  # no node has run yet
        return
    except (ScintraError, OSError) as error:
        verdict.notes.append(f"It was not compared with the node's other scans: {error}.")
        return
    own = series.Visit(*(getattr(found, name) for name in series.Visit._fields))
    try:
        check_with_other_objects(source, rule, in_series, [*visits, own])
    except RefusedError as error:
        verdict.refused, verdict.notes = str(error), []
        del verdict.makes[bool(rule.send_original_to) :]
