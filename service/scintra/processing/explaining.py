"""A dry run that also makes the checks which need the node's other objects."""

from scintra.config.model import Config, Rule
from scintra.dicom.io.reading import DicomObject
from scintra.errors import RefusedError, ScintraError
from scintra.processing.checks import check_with_other_objects
from scintra.routing.dry_run import DryRun, RuleVerdict, dry_run
from scintra.store.catalog import series
from scintra.store.catalog.database import sqlite_file
from scintra.store.catalog.object_rows import describe
from scintra.store.files.digests import StoredFile
from scintra.store.store import Store


def explain_object(
    config: Config, source: DicomObject, called_ae: str, calling_ae: str | None
) -> DryRun:
    run = dry_run(config, source, called_ae, calling_ae)
    for rule, verdict in zip(config.rules, run.rules, strict=True):
        if verdict.matches and (rule.aims_at_counts or (rule.thin and rule.thin.patients)):
            _compare_with_stored_scans(config, source, rule, verdict)
    return run


def _compare_with_stored_scans(
    config: Config, source: DicomObject, rule: Rule, verdict: RuleVerdict
) -> None:
    """As the node would: a stored scan may share this one's series, or its row of patients."""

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
