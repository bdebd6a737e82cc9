"""`scintra retry`"""

from typing import Annotated

import typer

from scintra.cli.options import ConfigFile
from scintra.cli.output import counted, say
from scintra.errors import UsageError


def retry(
    objects: Annotated[
        list[int] | None,
        typer.Argument(metavar="[OBJECT]...", min=1, max=2**62, help="From `scintra status`."),
    ] = None,
    config_file: ConfigFile = None,
    destination: Annotated[str | None, typer.Option(help="Only deliveries to this peer.")] = None,
) -> None:
    """Queue failed objects and deliveries again: all, or those named."""
    from scintra.config.loading import load_config
    from scintra.config.values import suggestion
    from scintra.store.repairs import retry_failed
    from scintra.store.store import Store, node_is_running
    from scintra.system.user import user_name

    config = load_config(config_file)
    if destination and destination not in config.destinations:
        offer = suggestion(destination, config.destinations)
        raise UsageError(f"no destination is named {destination!r}; {offer}")
    with Store(config.node) as store:
        again = store.writer.commit(
            lambda transaction: retry_failed(transaction, user_name(), destination, objects or ())
        )
        queued = counted(again[0], "object"), counted(again[1], "delivery", "deliveries")
        say(f"Queued {' and '.join(queued)} again.")
        if any(again) and not node_is_running(config.node):
            say("The node is not running; it will take them up when it starts.")
