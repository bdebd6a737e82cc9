"""`scintra ready`"""

from scintra.cli.opening import opened
from scintra.cli.options import ConfigFile
from scintra.cli.output import say
from scintra.errors import ScintraError


def ready(config_file: ConfigFile = None) -> None:
    """Exit with 0 only if the node is running and can store objects: a health check."""
    with opened(config_file) as (_, store):
        if fault := store.why_not_ready() if store.node_is_running() else "the node is not running":
            raise ScintraError(fault)
    say("ready")
