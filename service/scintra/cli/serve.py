"""`scintra serve`"""

import gc
import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from scintra.cli.options import ConfigFile
from scintra.system import troubles

if TYPE_CHECKING:
    from scintra.node import Node

_RELOADING = "reloading the config"
_CHECK_SECONDS = 5


def serve(config_file: ConfigFile = None) -> None:
    """Run the node until SIGTERM or Ctrl-C. SIGHUP reloads the config."""
    signals = catch_signals()
    from scintra.system.worker import BEHIND_SENDERS, start_early

    start_early("scintra.processing.jobs", BEHIND_SENDERS)
    from scintra.config.loading import config_in_use, load_config
    from scintra.node import Node
    from scintra.system.logs import configure_logging
    from scintra.system.threads import notice_other_threads

    config_file = config_in_use(config_file)
    config = load_config(config_file)
    configure_logging()
    _skip_checks_that_only_warn()
    notice_other_threads()
    with ExitStack() as running:
        node = running.enter_context(Node(config))
        if config.console:
            from scintra.web.server import WebServer

            running.enter_context(WebServer(node, config.console))
        gc.freeze()  # what has been loaded stays, so the collector need not visit it again
        run_until_stopped(node, config_file, signals)


def _skip_checks_that_only_warn() -> None:
    """pydicom checks each UID of an association request three times, for warnings that are off."""
    from pydicom import config

    config.settings.reading_validation_mode = config.IGNORE


def catch_signals() -> SimpleQueue[int]:
    signals: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda caught, _: signals.put(caught))
    return signals


def run_until_stopped(node: Node, config_file: Path | None, signals: SimpleQueue[int]) -> None:
    import structlog

    from scintra.config.loading import load_config
    from scintra.system.logs import describe_fault

    next_check: float | None = None  # when to read the file again, after a reload has failed
    while True:
        config = None
        try:
            # A signal that arrives on another thread would not end a wait that has no timeout.
            if signals.get(timeout=0.5) != signal.SIGHUP:
                return
            node.reload(config := load_config(config_file))
            troubles.clear(_RELOADING)
            next_check = None
        except Empty:
            if next_check and time.monotonic() > next_check:
                next_check = time.monotonic() + _CHECK_SECONDS
                if _edit_was_undone(node, config_file):
                    troubles.clear(_RELOADING)
                    next_check = None
        except Exception as error:  # noqa: BLE001 - no failed reload may stop the node
            reason = describe_fault(error)
            troubles.report(_RELOADING, f"the old config goes on: {reason}")
            structlog.get_logger().error("not reloaded; the old config goes on", reason=reason)
            file_is_the_cause = config is None or config != node.config
            next_check = time.monotonic() + _CHECK_SECONDS if file_is_the_cause else None


def _edit_was_undone(node: Node, config_file: Path | None) -> bool:
    """Whether the file again holds the config that the node is running with."""
    from scintra.config.loading import load_config

    with suppress(Exception):  # then it is still wrong
        return load_config(config_file) == node.config
    return False
