"""`scintra ready`"""

from scintra.cli.opening import opened_for_health
from scintra.cli.options import ConfigFile
from scintra.cli.output import say
from scintra.errors import ScintraError


def ready(config_file: ConfigFile = None) -> None:
    """Exit with 0 only if the node is running and can store objects: a health check."""
    with opened_for_health(config_file, bucket=True) as (_, _, health):
        if fault := health.why_not_ready:
            raise ScintraError(fault)
    say("ready")
