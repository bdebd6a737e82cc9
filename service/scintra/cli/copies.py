"""`scintra backup`, `move` and `verify`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scintra.cli.opening import opened
from scintra.cli.options import AsJson, ConfigFile
from scintra.cli.output import print_json, say
from scintra.errors import ScintraError, UsageError
from scintra.system.progress import with_progress
from scintra.system.user import user_name
from scintra.system.words import counted

if TYPE_CHECKING:
    from scintra.config.model import NodeSettings
    from scintra.store.maintenance.copying import Checked
    from scintra.store.store import Store


def backup(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder.")],
    config_file: ConfigFile = None,
) -> None:
    """Copy the store as it stands at one moment. The node may be running."""
    from scintra.config.model import NodeSettings
    from scintra.store.catalog.database import sqlite_file
    from scintra.store.maintenance.unfinished import mark_file

    settings = NodeSettings(data_dir=folder, min_free_mb=0)
    is_a_copy = sqlite_file(settings).exists() or mark_file(folder).exists()
    if folder.is_dir() and any(folder.iterdir()) and not is_a_copy:
        raise UsageError(f"{folder} is not empty; a backup needs a folder of its own")
    with opened(config_file) as (_, source):
        copied = _copy(source, settings)
    say(f"Copied {counted(copied.objects, 'object')} to {folder}, which can serve as a data_dir.")
    _end(copied.faults)


def move(
    to: Annotated[Path, typer.Option(metavar="FILE", help="A config whose store is empty.")],
    config_file: ConfigFile = None,
) -> None:
    """Bring a stopped node's store into another, such as PostgreSQL and S3."""
    from scintra.config.loading import load_config

    with opened(config_file) as (config, source):
        if source.node_is_running():
            raise UsageError("stop the node first, or what it takes in meanwhile is left behind")
        if (settings := load_config(to).node).data_dir == config.node.data_dir:
            raise UsageError(f"give {to} a data_dir of its own")
        copied = _copy(source, settings)
    say(f"Copied {counted(copied.objects, 'object')}. From now on, run the node with {to}.")
    say("The old store is still there; delete it once `scintra verify` passes on the new one.")
    _end(copied.faults)


def verify(config_file: ConfigFile = None, as_json: AsJson = False) -> None:
    """Read every file back and check it against the catalog; check the audit trail too."""
    from scintra.store.maintenance.verifying import verify_store

    with opened(config_file) as (_, store):
        verdict = verify_store(store, with_progress)
    if as_json:
        print_json(asdict(verdict))
        raise typer.Exit(bool(verdict.faults or verdict.audit_fault))
    whole = verdict.objects - len(verdict.faults)
    say(f"{whole:,} of {counted(verdict.objects, 'object')} read back whole.")
    trail = f"broken: {verdict.audit_fault}" if verdict.audit_fault else "intact"
    say(f"The audit trail is {trail}.")
    for key in verdict.unlisted_files:
        say(f"{key} is not in the catalog, and was never acknowledged or sent.")
    _end(verdict.faults, bool(verdict.audit_fault))


def _copy(source: "Store", settings: "NodeSettings") -> "Checked":
    from sqlalchemy.exc import DBAPIError

    from scintra.store.maintenance.copying import copy_store
    from scintra.store.store import Store
    from scintra.system.logs import describe_fault

    try:
        with Store(settings, as_node=True, to_fill=True) as target:
            return copy_store(source, target, user_name(), with_progress)
    except (OSError, DBAPIError) as error:
        raise ScintraError(
            f"the copy in {settings.data_dir} is unfinished, and can't be used: "
            f"{describe_fault(error)}. The original is safe; put that right and run this again"
        ) from None


def _end(faults: dict[int, str], failed: bool = False) -> None:
    for number, fault in faults.items():
        say(f"Object {number}: {fault}.")
    raise typer.Exit(failed or bool(faults))
