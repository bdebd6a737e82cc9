"""`scintra retry`, `cancel`, `route`, `resend`, `settle`, `pause` and `resume`"""

from functools import partial
from typing import Annotated, Any, Literal

import typer

from scintra.cli.opening import opened
from scintra.cli.options import ConfigFile
from scintra.cli.output import complain, say
from scintra.errors import ScintraError, UsageError
from scintra.system.user import user_name

_NUMBER: dict[str, Any] = {"min": 1, "max": 2**62, "help": "From `scintra status`."}
Objects = Annotated[list[int] | None, typer.Argument(metavar="[OBJECT]...", **_NUMBER)]
OnlyTo = Annotated[str | None, typer.Option(help="Only deliveries to this peer.")]


def retry(
    objects: Objects = None,
    config_file: ConfigFile = None,
    destination: OnlyTo = None,
    cancelled: Annotated[
        bool, typer.Option("--cancelled", help="Also deliveries that were cancelled.")
    ] = False,
) -> None:
    """Queue failed objects and deliveries again: all, or those named."""
    from scintra.store.catalog import repairs

    with opened(config_file) as (config, store):
        config.check_destination(destination)
        again = store.writer.commit(
            lambda t: repairs.retry(t, user_name(), destination, objects or (), cancelled)
        )
        say(f"Queued {again} again.")
        if any(again) and not store.node_is_running():
            say("The node is not running; it will take them up when it starts.")


def cancel(
    objects: Objects = None, config_file: ConfigFile = None, destination: OnlyTo = None
) -> None:
    """Give up on waiting or failed work. No file is deleted."""
    from scintra.store.catalog import repairs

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
    from scintra.routing.rerouting import route_again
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


def resend(
    number: Annotated[int, typer.Argument(metavar="OBJECT", **_NUMBER)],
    config_file: ConfigFile = None,
    destination: Annotated[
        str | None, typer.Option(help="This peer, in place of all that it was sent to.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Even if another object has taken its place.")
    ] = False,
) -> None:
    """Send a stored object, an original or a result, again."""
    from scintra.routing import rerouting

    with opened(config_file) as (config, store):
        config.check_destination(destination)
        names = store.writer.commit(
            lambda t: rerouting.resend(t, config, user_name(), number, destination, replace)
        )
    say(f"Object {number} is queued for {', '.join(names)}.")


def settle(
    objects: Annotated[list[int], typer.Argument(metavar="OBJECT...", **_NUMBER)],
    keep: Annotated[
        Literal["first", "second", "both"],
        typer.Option(case_sensitive=False, help="The earlier object, the later one, or both."),
    ],
    config_file: ConfigFile = None,
) -> None:
    """Settle conflicts between objects with one UID. No file is deleted."""
    from scintra.routing import settling

    outcomes = {
        "first": "is set aside",
        "second": "takes the earlier object's place, here and wherever that was sent",
        "both": "goes through its rules; a destination that gets both may keep only one",
    }
    refusals = []
    with opened(config_file) as (config, store):
        for number in objects:
            change = partial(
                settling.settle, config=config, user=user_name(), object_id=number, keep=keep
            )
            try:
                second, kept = store.writer.commit(change)
            except UsageError as error:
                refusals.append(str(error))
                continue
            say(f"Object {second} {outcomes[kept]}.")
    if refusals:
        raise UsageError("; ".join(refusals))


def pause(destination: str, config_file: ConfigFile = None) -> None:
    """Hold back a destination's deliveries, even over a restart."""
    _set_paused(destination, config_file, True)
    say(f"Deliveries to {destination} wait until `scintra resume`.")


def resume(
    destination: str,
    config_file: ConfigFile = None,
    moved: Annotated[
        bool, typer.Option("--moved", help="Its folder is now on another disk, on purpose.")
    ] = False,
) -> None:
    """Let a paused destination's deliveries go on."""
    if moved:
        from scintra.store.catalog.known_peers import set_mount_point

        with opened(config_file) as (config, store):
            config.check_destination(destination)
            folder = str(config.peers[destination].folder)
            store.writer.commit(lambda t: set_mount_point(t, folder, "/"))
    _set_paused(destination, config_file, False)
    say(f"Deliveries to {destination} go on.")


def _set_paused(destination: str, config_file: ConfigFile, paused: bool) -> None:
    from scintra.store.catalog.repairs import set_paused

    with opened(config_file) as (config, store):
        config.check_destination(destination)
        store.writer.commit(lambda t: set_paused(t, user_name(), destination, paused))
