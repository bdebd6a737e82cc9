"""`scintra retry`, `cancel`, `route`, `settle`, `pause` and `resume`: the console's buttons."""

from typing import Annotated, Any, Literal

import typer

from scintra.cli.opening import opened
from scintra.cli.options import ConfigFile
from scintra.cli.output import complain, say
from scintra.errors import ScintraError
from scintra.system.user import user_name

_NUMBER: dict[str, Any] = {"min": 1, "max": 2**62, "help": "From `scintra status`."}
Objects = Annotated[list[int] | None, typer.Argument(metavar="[OBJECT]...", **_NUMBER)]
OnlyTo = Annotated[str | None, typer.Option(help="Only deliveries to this peer.")]


def retry(
    objects: Objects = None, config_file: ConfigFile = None, destination: OnlyTo = None
) -> None:
    """Queue failed objects and deliveries again: all, or those named."""
    from scintra.store import repairs

    with opened(config_file) as (config, store):
        config.check_destination(destination)
        again = store.writer.commit(
            lambda t: repairs.retry(t, user_name(), destination, objects or ())
        )
        say(f"Queued {again} again.")
        if any(again) and not store.node_is_running():
            say("The node is not running; it will take them up when it starts.")


def cancel(
    objects: Objects = None, config_file: ConfigFile = None, destination: OnlyTo = None
) -> None:
    """Give up on waiting or failed work. No file is deleted."""
    from scintra.store import repairs

    with opened(config_file) as (config, store):
        ended = store.writer.commit(
            lambda t: repairs.cancel(t, user_name(), destination, objects or ())
        )
        if not any(ended):  # else it may be one that has left the config
            config.check_destination(destination)
        say(f"Cancelled {ended}.")


def route(
    objects: Annotated[list[int], typer.Argument(metavar="OBJECT...", **_NUMBER)],
    config_file: ConfigFile = None,
) -> None:
    """Send stored objects through the rules as they now stand."""
    from scintra.node.rerouting import route_again
    from scintra.system.logs import describe_fault

    routed = 0
    with opened(config_file) as (config, store):
        for number in objects:
            try:
                rules = route_again(store, config, user_name(), number)
            except (ScintraError, OSError) as error:
                complain(describe_fault(error))
                continue
            say(f"Object {number} matches {', '.join(rules) or 'no rule'}.")
            routed += bool(rules)
    raise typer.Exit(routed < len(objects))


def settle(
    number: Annotated[int, typer.Argument(metavar="OBJECT", **_NUMBER)],
    keep: Annotated[
        Literal["first", "both"],
        typer.Option(case_sensitive=False, help="first sets this one aside; both routes it too."),
    ],
    config_file: ConfigFile = None,
) -> None:
    """Settle a conflict between two objects with one UID. No file is deleted."""
    from scintra.node import rerouting

    with opened(config_file) as (_, store):
        store.writer.commit(lambda t: rerouting.settle(t, user_name(), number, keep))
    say(f"Object {number} {'goes through its rules' if keep == 'both' else 'is set aside'}.")


def pause(destination: str, config_file: ConfigFile = None) -> None:
    """Hold back a destination's deliveries, even over a restart."""
    _set_paused(destination, config_file, True)
    say(f"Deliveries to {destination} wait until `scintra resume`.")


def resume(destination: str, config_file: ConfigFile = None) -> None:
    """Let a paused destination's deliveries go on."""
    _set_paused(destination, config_file, False)
    say(f"Deliveries to {destination} go on.")


def _set_paused(destination: str, config_file: ConfigFile, paused: bool) -> None:
    from scintra.store.repairs import set_paused

    with opened(config_file) as (config, store):
        config.check_destination(destination)
        store.writer.commit(lambda t: set_paused(t, user_name(), destination, paused))
