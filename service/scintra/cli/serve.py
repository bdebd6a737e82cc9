"""`scintra serve`"""

import gc
import signal
import threading

from scintra.cli.options import ConfigFile


def serve(config_file: ConfigFile = None) -> None:
    """Run the node until SIGTERM or Ctrl-C."""
    from scintra.config.loading import load_config
    from scintra.node.node import Node
    from scintra.system.logs import configure_logging

    config = load_config(config_file)
    configure_logging()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with Node(config):
        gc.freeze()  # what has been loaded stays, so the collector need not visit it again
        while not stop.wait(0.5):  # a signal that lands on another thread ends no wait
            pass
