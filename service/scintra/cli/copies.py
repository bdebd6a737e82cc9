"""`scintra backup`, `move` and `verify`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from scintra.cli.opening import administrator, opened
from scintra.cli.options import AsJson, ConfigFile
from scintra.cli.output import print_json, say
from scintra.system.progress import with_progress
from scintra.system.words import counted


def backup(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder.")],
    config_file: ConfigFile = None,
) -> None:
    """Copy the store as it is at one moment. The node may be running."""
    with administrator(config_file) as admin:
        copied = admin.back_up(folder, with_progress)
    say(f"Copied {counted(copied.objects, 'object')} to {folder}, which can serve as a data_dir.")
    _list_faults_and_exit(copied.faults)


def move(
    to: Annotated[Path, typer.Option(metavar="FILE", help="A config whose store is empty.")],
    config_file: ConfigFile = None,
) -> None:
    """Copy a stopped node's store into another store, such as PostgreSQL and S3."""
    from scintra.config.loading import load_config

    with administrator(config_file) as admin:
        copied = admin.move_store(load_config(to).node, with_progress)
    say(f"Copied {counted(copied.objects, 'object')}. From now on, run the node with {to}.")
    say("The old store is still there; delete it once `scintra verify` passes on the new one.")
    _list_faults_and_exit(copied.faults)


def verify(config_file: ConfigFile = None, as_json: AsJson = False) -> None:
    """Read every file back and check it against the catalog; check the audit trail too."""
    from scintra.store.maintenance.verifying import verify_store

    with opened(config_file) as (_, store):
        verdict = verify_store(store, with_progress)
    if as_json:
        print_json(asdict(verdict))
        raise typer.Exit(bool(verdict.faults or verdict.audit_fault))
    intact = verdict.objects - len(verdict.faults)
    say(f"{intact:,} of {counted(verdict.objects, 'object')} read back whole.")
    trail = f"broken: {verdict.audit_fault}" if verdict.audit_fault else "intact"
    say(f"The audit trail is {trail}.")
    for key in verdict.unlisted_files:
        say(f"{key} is not in the catalog, and was never acknowledged or sent.")
    _list_faults_and_exit(verdict.faults, bool(verdict.audit_fault))


def _list_faults_and_exit(faults: dict[int, str], failed: bool = False) -> None:
    for number, fault in faults.items():
        say(f"Object {number}: {fault}.")
    raise typer.Exit(failed or bool(faults))
