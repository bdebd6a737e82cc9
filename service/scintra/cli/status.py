"""`scintra status`"""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from scintra.cli.opening import opened_for_health
from scintra.cli.options import AsJson, ConfigFile
from scintra.cli.output import print_json, print_table, say
from scintra.system.words import counted, local_time


def status(
    config_file: ConfigFile = None,
    as_json: AsJson = False,
    limit: Annotated[int, typer.Option(min=0, help="List at most this many problems.")] = 50,
) -> None:
    """Show the node's health, the objects' states, the queues, and what went wrong."""
    from scintra.health.admitting import refused_callers
    from scintra.store.catalog.status import read_status

    # The node checks the bucket itself, with credentials that this command may not have.
    with opened_for_health(config_file, bucket=False) as (config, store, health):
        found = {
            "running": store.node_is_running(),
            "ready": not health.why_not_ready,
            "troubles": list(map(asdict, health.troubles)),
            "refused_callers": list(map(asdict, refused_callers(store, config, health.troubles))),
            **read_status(store, health.destinations, limit),
        }
    if not config.audit_repository:
        found["audit_records_unsent"] = 0
    if as_json:
        print_json(found)
    else:
        _show(found)


def _show(found: dict[str, Any]) -> None:
    states = ", ".join(f"{count:,} {state}" for state, count in found["objects"].items() if count)
    _show_health(found)
    if found["troubles"]:
        say()
    say(f"Objects: {states or 'none yet'}. {counted(found['results'], 'result')} made.")
    if found["commitment_reports_due"]:
        say(f"{counted(found['commitment_reports_due'], 'commitment report')} still to be sent.")
    if found["audit_records_unsent"]:
        say(f"{counted(found['audit_records_unsent'], 'audit record')} not yet at the repository.")
    queues = [
        {"name": name, **queue, "problem": queue["problem"] or queue["held_up"]}
        for name, queue in found["destinations"].items()
    ]
    for rows, columns in (  # each column is "key" or "key:Heading"
        (
            queues,
            (
                "name:Destination",
                "state",
                "waiting",
                "delivered",
                "uncommitted:Not committed",
                "failed",
                "cancelled",
                "oldest:Waiting since",
                "problem",
            ),
        ),
        (
            found["object_problems"],
            ("id:Object", "created:Received", "peer:From", "called_ae:To", "fate:State", "reason"),
        ),
        (
            found["delivery_problems"],
            ("object_id:Object", "destination", "state", "attempts", "reason"),
        ),
    ):
        if rows:
            named = [column.partition(":") for column in columns]
            say()
            print_table(
                [heading or key.capitalize() for key, _, heading in named],
                ([_cell(key, row[key]) for key, _, _ in named] for row in rows),
            )
    if found["objects"]["failed"] or found["deliveries"]["failed"]:
        say()
        say("Once the cause is fixed, `scintra retry` queues what failed again.")
    if found["deliveries"]["cancelled"]:
        say()
        say("What was cancelled has not been sent. `scintra retry --cancelled` queues it again.")


def _show_health(found: dict[str, Any]) -> None:
    say(f"The node is {'running' if found['running'] else 'not running'}.")
    if not found["troubles"]:
        say("All is well.")
    elif found["running"] and not found["ready"]:
        say("It is not ready: new objects can't be stored.")
    for trouble in found["troubles"]:
        since = f" (since {local_time(trouble['since'])})" if trouble["since"] else ""
        say(f"Trouble with {trouble['subject']}: {trouble['reason']}{since}.")
    for caller in found["refused_callers"]:
        if caller["advice"]:
            say()
            say(f"{caller['calling_ae'] or 'A caller'} at {caller['address']}: {caller['advice']}")
            for line in caller["config_lines"].splitlines():
                say(f"    {line}")
    if any(caller["config_lines"] for caller in found["refused_callers"]):
        say("If the config has such a section already, add the lines to it. Then reload the node.")


def _cell(key: str, value: Any) -> object:
    if key in ("id", "object_id"):
        return str(value)
    return local_time(value) if value and key in ("oldest", "created") else value
