"""Try the rules on a stored object or a file, as `scintra explain` does. Nothing is kept."""

import shutil
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import yaml
from starlette.datastructures import UploadFile
from starlette.responses import Response

from scintra.config.model import Config
from scintra.config.values import Section
from scintra.dicom.io.reading import read_file
from scintra.errors import CatalogError, ScintraError, UsageError
from scintra.routing.dry_run import DryRun, dry_run
from scintra.store.audit_records import Subject
from scintra.store.catalog import object_rows
from scintra.web.console.visit import Visit

_FIELDS = ("object", "called_ae", "calling_ae")


def form(visit: Visit) -> Response:
    return _page(visit)


def test(visit: Visit) -> Response:
    upload, subject = visit.form.get("file"), None
    called, calling = visit.text("called_ae"), visit.text("calling_ae")
    try:
        with NamedTemporaryFile(dir=visit.store.scratch) as copy:
            if isinstance(upload, UploadFile) and upload.filename:
                shutil.copyfileobj(upload.file, copy)
            elif number := visit.number("object"):
                row = object_rows.require_object(visit.store, number)
                subject = Subject.of(row)
                called, calling = called or row.called_ae or "", calling or row.calling_ae or ""
                with visit.store.files.open(row.file) as stored:
                    shutil.copyfileobj(stored, copy)
            else:
                raise UsageError("give an object's number, or choose a file")
            copy.flush()
            run = visit.site.in_worker(
                _dry_run_file, visit.config, Path(copy.name), called, calling
            )
    except CatalogError:
        raise
    except ScintraError as error:
        return _page(visit, subject, fault=str(error))
    return _page(visit, subject, run)


def _dry_run_file(config: Config, path: Path, called: str | None, calling: str | None) -> DryRun:
    return dry_run(config, read_file(path), called or config.node.ae_title, calling)


def _page(
    visit: Visit, subject: Subject | None = None, run: DryRun | None = None, fault: str = ""
) -> Response:
    asked = {key: visit.text(key) for key in _FIELDS}
    rules = [
        (rule.name, _as_yaml(rule.when) or "always", _as_yaml(rule, "name", "when"))
        for rule in visit.config.rules
    ]
    values = {"config": visit.config, "rules": rules, "asked": asked, "run": run, "fault": fault}
    return visit.page("rules", subject, **values)


def _as_yaml(section: Section, *without: str) -> str:
    given = section.model_dump(mode="json", exclude_unset=True, exclude=set(without))
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True}
    return str(yaml.safe_dump(given, default_flow_style=None, **options)) if given else ""
