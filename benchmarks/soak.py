"""20,000 mixed objects from 30 senders, to a destination that is up for 5 s and down for 2 s.

Each thousand is sent at once, and delivered before the next starts. Its time includes any outages.
"""

import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.common import print_table
from scintra.phantoms.datasets import ct_object
from tests.support.dcmtk import storescp, storescu
from tests.support.node import RunningNode
from tests.support.objects import as_bytes, changed, scan, screenshot

THOUSANDS, SENDERS = 20, 30
_UID_PLACEHOLDER = "8888888"


def templates() -> dict[bytes, int]:
    """Each kind of object, with its percentage of the total. The node refuses the last kind."""
    uids = {
        f"{part}InstanceUID": f"1.{n}.1{_UID_PLACEHOLDER}"
        for n, part in enumerate(("Study", "Series", "SOP"))
    }
    kinds = [scan(), scan(kind="GATED"), scan(kind="WHOLE BODY"), ct_object(), screenshot()]
    kinds.append(scan(CorrectedImage="DECY"))
    files = (as_bytes(changed(kind, **uids)) for kind in kinds)
    return dict(zip(files, (45, 20, 5, 20, 5, 5), strict=True))


def run_unreliable_destination(port: int, folder: Path, finished: threading.Event) -> None:
    while not finished.is_set():
        with storescp(port, folder, fork=False):
            finished.wait(5)
        finished.wait(2)


def one_thousand(node: RunningNode, inbox: Path, files: list[bytes], first: int) -> list[float]:
    for number, data in enumerate(files, first):
        (folder := inbox / str(number % SENDERS)).mkdir(parents=True, exist_ok=True)
        (folder / str(number)).write_bytes(
            data.replace(_UID_PLACEHOLDER.encode(), b"%07d" % number)
        )
    processes = [parent := psutil.Process(node.process.pid), *parent.children()]

    def cpu_seconds() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    start, cpu = time.perf_counter(), cpu_seconds()
    with ThreadPoolExecutor(SENDERS) as senders:
        sent = senders.map(lambda folder: storescu(node.port, "-R", "+sd", folder), inbox.iterdir())
        assert {done.returncode for done in sent} == {0}
    receive_seconds = time.perf_counter() - start
    node.wait_until_idle(600)
    shutil.rmtree(inbox)
    memory = sum(process.memory_info().rss for process in processes) / 1e6
    times = receive_seconds, time.perf_counter() - start, cpu_seconds() - cpu
    return [*times, memory, parent.num_threads(), parent.num_fds()]


def main() -> None:
    shares, rng, finished = templates(), random.Random(0), threading.Event()
    files = [data for data, share in shares.items() for _ in range(10 * share)]
    with TemporaryDirectory() as temporary, ThreadPoolExecutor() as threads:
        folder = Path(temporary)
        with RunningNode(folder / "node", node={"workers": None}) as node:
            threads.submit(run_unreliable_destination, node.pacs_port, folder / "arrived", finished)
            try:
                figures = [
                    one_thousand(node, folder / "in", rng.sample(files, len(files)), 1000 * n)
                    for n in range(THOUSANDS)
                ]
            finally:
                finished.set()
        arrived_uids = {file.name.partition(".")[2] for file in (folder / "arrived").iterdir()}
        expected_uids = set(
            node.column("sop_uid FROM objects JOIN deliveries ON object_id = objects.id")
        )
        assert len(node.states()) == 1000 * THOUSANDS
        assert (len(expected_uids), expected_uids - arrived_uids) == (950 * THOUSANDS, set())
        assert node.command("verify").returncode == 0
    headings = (
        "thousand",
        "received in, s",
        "delivered in, s",
        "CPU, s",
        "memory, MB",
        "threads",
        "open files",
    )
    shown = (1, 2, 5, 10, 15, THOUSANDS)
    rows = (
        [n, *(f"{v:.1f}" for v in figures[n - 1][:3]), *map(round, figures[n - 1][3:])]
        for n in shown
    )
    print_table("Soak, with none lost", headings, rows)


if __name__ == "__main__":
    main()
