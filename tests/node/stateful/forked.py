"""A node that starts in a fraction of a second, and the faults of its machine."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from unittest.mock import patch

import psutil

from tests.node.stateful.launcher import FULL_DISK, disk_usage_under
from tests.support.node import RunningNode
from tests.support.tools import ROOT, wait_for


def start_launcher():
    """A context manager. It serves one node at a time."""
    return subprocess.Popen(
        [sys.executable, "-m", "tests.node.stateful.launcher"],
        cwd=ROOT,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


class ForkedNode(RunningNode):
    def __init__(self, folder, launcher):
        super().__init__(folder, node={"workers": 2})
        self._launcher = launcher
        self.log.touch()

    def start(self):
        starts = self._times_logged("listening")
        print(self.config, file=self._launcher.stdin, flush=True)
        self.process = psutil.Process(int(self._launcher.stdout.readline()))
        wait_for(lambda: self._times_logged("listening") > starts or not self.process.is_running())
        assert self.process.is_running(), "the node did not start"

    def stop(self, how=signal.SIGTERM):
        with suppress(psutil.NoSuchProcess):
            self.process.send_signal(how)
        wait_for(lambda: not self.process.is_running())
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)  # its workers, which may be frozen

    def reload(self):
        done, refused = self._times_logged("reloaded"), self._times_logged("not reloaded")
        self.process.send_signal(signal.SIGHUP)

        def has_reloaded():
            assert self._times_logged("not reloaded") == refused, "a valid config was refused"
            return self._times_logged("reloaded") > done

        wait_for(has_reloaded)

    def freeze_workers(self, frozen):
        for worker in self.process.children():
            worker.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def fill_log(self, full):
        self.process.send_signal(signal.SIGUSR1 if full else signal.SIGUSR2)

    @contextmanager
    def full_disk(self):
        (flag := self.folder / FULL_DISK).touch()
        with patch("shutil.disk_usage", disk_usage_under(flag)):
            yield
        flag.unlink()

    @contextmanager
    def failing_commits(self):
        """No file can grow past a size that holds a scan, but not the catalog's next page."""
        limits = self.process.rlimit(resource.RLIMIT_FSIZE)
        self.process.rlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
        yield
        self.process.rlimit(resource.RLIMIT_FSIZE, limits)

    def _times_logged(self, event):
        """Not parsed, since a full disk can cut a line short."""
        return self.log.read_text().count(f'"event": "{event}')
