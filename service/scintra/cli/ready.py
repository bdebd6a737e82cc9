"""`scintra ready`"""

from scintra.cli.opening import opened
from scintra.cli.options import ConfigFile
from scintra.cli.output import say
from scintra.errors import ScintraError


def ready(config_file: ConfigFile = None) -> None:
    """Exit with 0 only if the node is running and can store objects: a health check."""
    from scintra.node.health import health_from_outside

    with opened(config_file) as (config, store):
        if fault := health_from_outside(store, config, bucket=True).why_not_ready:
            raise ScintraError(fault)
    say("ready")
