"""For tests of time limits, which a busy machine can spoil by pausing the test itself."""

import functools
import inspect
import threading
import time
import warnings

TIMEOUTS = (1, 3, 9)  # in seconds
_TICK_SECONDS = 0.02


class _PauseWatch(threading.Thread):
    """Measures the longest time for which this process could not run."""

    def __init__(self):
        super().__init__(daemon=True)
        self.longest, self._ended, self._last = 0, threading.Event(), time.monotonic()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self.join()

    def run(self):
        has_ended = False
        while not has_ended:
            has_ended, now = self._ended.wait(_TICK_SECONDS), time.monotonic()
            self.longest, self._last = max(self.longest, now - self._last), now


def timed(test):
    """For a test that has the argument `timeout`, and makes each pause a multiple of it.

    If it fails and the machine paused it, it runs again with a longer timeout. Any other failure
    stands, and so does a failure with the longest timeout.
    """

    @functools.wraps(test)
    def run(**arguments):
        for timeout in TIMEOUTS[:-1]:
            try:
                with _PauseWatch() as pauses:
                    return test(**arguments, timeout=timeout)
            except Exception as error:
                if pauses.longest < timeout / 10:
                    raise
                said = f"repeated after a pause of {pauses.longest:.1f} s and {error!r}"
                warnings.warn(said, stacklevel=1)
        return test(**arguments, timeout=TIMEOUTS[-1])

    for_pytest = inspect.signature(test).parameters.values()
    run.__signature__ = inspect.Signature([each for each in for_pytest if each.name != "timeout"])
    return run
