"""`scintra serve`"""

import gc
import signal
from contextlib import ExitStack
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from scintra.cli.options import ConfigFile

if TYPE_CHECKING:
    from scintra.node.node import Node


def serve(config_file: ConfigFile = None) -> None:
    """Run the node until SIGTERM or Ctrl-C. SIGHUP reloads the config."""
    signals = catch_signals()
    from scintra.config.loading import config_in_use, load_config
    from scintra.node.node import Node
    from scintra.system.logs import configure_logging

    config_file = config_in_use(config_file)
    config = load_config(config_file)
    configure_logging()
    with ExitStack() as running:
        node = running.enter_context(Node(config))
        if config.console:
            from scintra.console.server import ConsoleServer

            running.enter_context(ConsoleServer(node, config.console))
        gc.freeze()  # what has been loaded stays, so the collector need not visit it again
        run_until_stopped(node, config_file, signals)


def catch_signals() -> SimpleQueue[int]:
    signals: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda caught, _: signals.put(caught))
    return signals


def run_until_stopped(node: "Node", config_file: Path | None, signals: SimpleQueue[int]) -> None:
    import structlog

    from scintra.config.loading import load_config
    from scintra.system.logs import describe_fault

    while True:
        try:
            if signals.get(timeout=0.5) != signal.SIGHUP:  # one on another thread ends no wait
                return
            node.reload(load_config(config_file))
        except Empty:
            pass
        except Exception as error:  # noqa: BLE001 - whatever it was, the node goes on
            reason = describe_fault(error)
            structlog.get_logger().error("not reloaded; the old config goes on", reason=reason)
