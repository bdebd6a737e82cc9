"""Try the rules on a stored object or a file, as `scintra explain` does. No file is kept."""

import shutil
from dataclasses import asdict
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import yaml
from starlette.datastructures import UploadFile
from starlette.responses import RedirectResponse, Response

from scintra.config.model import Config
from scintra.config.values import Section
from scintra.dicom.io.reading import read_file
from scintra.errors import CatalogError, ScintraError, UsageError
from scintra.processing.explaining import explain_object
from scintra.routing.dry_run import DryRun
from scintra.store.audit_records import Event, Subject
from scintra.store.catalog import history, object_rows
from scintra.store.catalog.keys import storable
from scintra.system.logs import describe_fault
from scintra.web.console.outcomes import outcome_in_address
from scintra.web.console.visit import Visit

_FIELDS = ("object", "called_ae", "calling_ae")


def form(visit: Visit) -> Response:
    tested = outcome_in_address(visit, "test", Event.RULES_TESTED)
    asked = tested["asked"] if tested else {key: visit.text(key) for key in _FIELDS}
    row = history.known_object(visit.store, tested.get("object")) if tested else None
    rules = [
        (rule.name, _as_yaml(rule.when) or "always", _as_yaml(rule, "name", "when"))
        for rule in visit.config.rules
    ]
    return visit.page(
        "rules", config=visit.config, rules=rules, asked=asked, tested=tested, row=row
    )


def test(visit: Visit) -> Response:
    upload, subject = visit.form.get("file"), None
    asked = {key: visit.text(key) for key in _FIELDS}
    called, calling = asked["called_ae"], asked["calling_ae"]
    details: dict[str, object] = {"asked": asked}
    try:
        with NamedTemporaryFile(dir=visit.store.scratch) as copy:
            if isinstance(upload, UploadFile) and upload.filename:
                details["file"], asked["object"] = storable(upload.filename), ""
                shutil.copyfileobj(upload.file, copy)
            elif number := visit.number("object"):
                row = object_rows.require_object(visit.store, number)
                details["object"], subject = number, Subject.of(row)
                called, calling = called or row.called_ae or "", calling or row.calling_ae or ""
                with visit.store.files.open(row.file) as stored:
                    shutil.copyfileobj(stored, copy)
            else:
                raise UsageError("give an object's number, or choose a file")
            copy.flush()
            called = called or visit.config.node.ae_title
            run = visit.site.in_worker(
                _dry_run_file, visit.config, Path(copy.name), called, calling
            )
        details |= {"sent_to": called, "sent_by": calling, "dry_run": asdict(run)}
    except CatalogError:
        raise
    except (ScintraError, OSError) as error:
        details["fault"] = describe_fault(error)
    record = visit.audit(Event.RULES_TESTED, subject, **details)
    return RedirectResponse(f"/rules?test={record}", 303)


def _dry_run_file(config: Config, path: Path, called: str, calling: str) -> DryRun:
    return explain_object(config, read_file(path), called, calling)


def _as_yaml(section: Section, *without: str) -> str:
    given = section.model_dump(mode="json", exclude_unset=True, exclude=set(without))
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True}
    return str(yaml.safe_dump(given, default_flow_style=None, **options)) if given else ""
