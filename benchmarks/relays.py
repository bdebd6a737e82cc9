"""The relays that are compared, and one timed round: storescu, through a relay, to storescp."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.support.dcmtk import QUICK, background, storescp, storescu
from tests.support.node import HALF, RunningNode
from tests.support.orthanc import orthanc
from tests.support.tools import ROOT, free_port, wait_for

Environment = dict[str, str]
# Takes a folder, the destination's port and the peers' environment. Gives its own port.
Relay = Callable[[Path, int, Environment], AbstractContextManager[int]]


@dataclass(frozen=True)
class Load:
    files: Callable[[Path], list[Path]]
    env: Environment
    senders: int = 1
    options: Sequence[str] = ()  # for storescu


@dataclass(frozen=True, order=True)
class Round:
    seconds: float
    objects: int
    cpu_seconds: float  # of the relay and its child processes

    @property
    def rate(self) -> float:
        return self.objects / self.seconds

    @property
    def cpu_ms_each(self) -> float:
        return 1000 * self.cpu_seconds / self.objects


def node_with(rule: dict[str, object]) -> Relay:
    @contextmanager
    def node(folder: Path, destination_port: int, env: Environment) -> Iterator[int]:
        with RunningNode(folder, destination_port, node={"workers": None}, rules=[rule]) as running:
            yield running.port

    return node


thinning_node = node_with(HALF | {"send_to": ["pacs"]})
forwarding_node = node_with({"name": "all", "when": HALF["when"], "send_original_to": ["pacs"]})


@contextmanager
def plain_script(folder: Path, destination_port: int, env: Environment) -> Iterator[int]:
    port = free_port()
    with background(
        [sys.executable, "-m", "benchmarks.plain_relay", port, destination_port], port, cwd=ROOT
    ):
        yield port


@contextmanager
def forwarding_orthanc(folder: Path, destination_port: int, env: Environment) -> Iterator[int]:
    folder.mkdir()
    (folder / "rule.lua").write_text("function OnStoredInstance(id) SendToModality(id, 'out') end")
    settings = {
        "LuaScripts": [str(folder / "rule.lua")],
        "DicomModalities": {"out": ["PACS", "127.0.0.1", destination_port]},
    }
    with orthanc(folder, env=env, **settings) as running:
        yield running.port


class StartedRelay:
    def __init__(self, folder: Path, port: int, process: psutil.Process) -> None:
        self._folder, self._port, self.process = folder, port, process

    def cpu_seconds(self) -> float:
        family = self.process, *self.process.children(recursive=True)
        return sum(sum(process.cpu_times()[:4]) for process in family)

    def wait_until_quiet(self) -> None:
        before = -1.0
        while (now := self.cpu_seconds()) > before + 0.015:
            before = now
            time.sleep(0.2)

    def send(self, load: Load, files: Sequence[Path]) -> Round:
        """From the start of storescu until the destination has the last object's pixels."""
        arrived = self._folder / "arrived"
        least_bytes = min(file.stat().st_size for file in files) - 1024  # headers change

        def all_arrived() -> bool:
            found = list(os.scandir(arrived))
            return len(found) == len(files) and all(f.stat().st_size > least_bytes for f in found)

        def send_share(index: int) -> None:
            share = files[index :: load.senders]
            assert storescu(self._port, "-R", *load.options, *share, env=load.env).returncode == 0

        cpu_before, start = self.cpu_seconds(), time.perf_counter()
        with ThreadPoolExecutor(load.senders) as senders:
            list(senders.map(send_share, range(load.senders)))
        wait_for(all_arrived, 300, every=0.002)
        seconds = time.perf_counter() - start
        self.wait_until_quiet()  # what it records after the last delivery counts as CPU time
        shutil.rmtree(arrived)
        arrived.mkdir()
        return Round(seconds, len(files), self.cpu_seconds() - cpu_before)


@contextmanager
def started(relay: Relay, folder: Path, env: Environment = QUICK) -> Iterator[StartedRelay]:
    """A relay with an empty store, as soon as it listens, and its destination."""
    destination_port = free_port()
    with storescp(destination_port, folder / "arrived", "+xa", env=env):
        others = set(psutil.Process().children())
        with relay(folder / "relay", destination_port, env) as port:
            (process,) = set(psutil.Process().children()) - others
            yield StartedRelay(folder, port, process)


def rounds(relay: Relay, load: Load, count: int = 1) -> list[Round]:
    """Into one new relay, once it has finished starting."""
    return alternating_rounds([relay], load, count)[0]


def alternating_rounds(relays: Sequence[Relay], load: Load, count: int) -> list[list[Round]]:
    """The rounds of each relay. They take turns, so that a slow period affects all of them."""
    with ExitStack() as stack:
        folders = [Path(stack.enter_context(TemporaryDirectory())) for _ in relays]
        running = [
            stack.enter_context(started(relay, folder, load.env))
            for relay, folder in zip(relays, folders, strict=True)
        ]
        measured: list[list[Round]] = [[] for _ in relays]
        for _ in range(count):
            files = load.files(folders[0])
            for relay in running:
                relay.wait_until_quiet()
            for relay, its_rounds in zip(running, measured, strict=True):
                os.sync()  # or it would wait for what the round before has left unwritten
                its_rounds.append(relay.send(load, files))
        return measured
