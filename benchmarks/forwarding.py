"""Objects a second from storescu, through a relay, to storescp; and the relay's CPU time for each.

The node stores, thins, audits and forwards. Orthanc stores and forwards. The plain script thins
and forwards. "Quick" peers set TCP_NODELAY; "stock" ones, like many cameras, don't.

Arguments choose tables (bursts, long, loads, start) and rows, by the words in their names:
`python -m benchmarks.forwarding bursts quick static`.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import loads
from benchmarks.common import print_table
from benchmarks.loads import fresh_copies
from benchmarks.relays import (
    Load,
    Relay,
    Round,
    alternating_rounds,
    forwarding_node,
    forwarding_orthanc,
    plain_script,
    rounds,
    started,
    thinning_node,
)
from tests.support.dcmtk import QUICK, STOCK

Wanted = Callable[[str], bool]

PEERS = {"quick": QUICK, "stock": STOCK}
SIZES = {  # the scan, and the number of objects in a burst and in a round of a long run
    "static, 128 KB": (loads.STATIC, 60, 300),
    "whole body, 1 MB": (loads.WHOLE_BODY, 40, 150),
    "SPECT, 12 MB": (loads.SPECT, 10, 30),
}
REPEATS = 3
COMPARED = ("Scintra", "Orthanc", "over Orthanc", "Scintra's CPU, ms", "Orthanc's CPU, ms")


def copies(name: str, count: int, peers: str = "quick", senders: int = 1) -> Load:
    options = ["-xs"] if name == loads.LOSSLESS_JPEG else []
    return Load(partial(fresh_copies, name, count), PEERS[peers], senders, options)


OTHER_LOADS = {
    "SPECT/CT study, 301 objects": (thinning_node, Load(loads.spect_ct_study, QUICK)),
    "plain forwarding, 60 statics": (forwarding_node, copies(loads.STATIC, 60)),
    "plain forwarding, 10 SPECT scans": (forwarding_node, copies(loads.SPECT, 10)),
    "eight senders, 160 statics": (thinning_node, copies(loads.STATIC, 160, senders=8)),
    "lossless JPEG, 40 whole-body scans": (thinning_node, copies(loads.LOSSLESS_JPEG, 40)),
}


def compared(ours: Round, theirs: Round) -> list[str]:
    cpu = (f"{measured.cpu_ms_each:.1f}" for measured in (ours, theirs))
    return [_rate(ours), _rate(theirs), f"{ours.rate / theirs.rate:.2f}x", *cpu]


def _rate(measured: Round) -> str:
    return f"{measured.rate:.0f}" if measured.rate > 20 else f"{measured.rate:.1f}"


def _cells(wanted: Wanted) -> list[tuple[str, str]]:
    return [(peers, size) for peers in PEERS for size in SIZES if wanted(f"{peers} {size}")]


def bursts(wanted: Wanted) -> None:
    def row(peers: str, size: str) -> list[str]:
        name, count, _ = SIZES[size]
        load, relays = copies(name, count, peers), (thinning_node, forwarding_orthanc)
        # They alternate, so that a slow period affects both.
        pairs = [[rounds(relay, load)[0] for relay in relays] for _ in range(REPEATS)]
        return [peers, size, *compared(*map(min, zip(*pairs, strict=True)))]

    title = "Objects a second in a burst into a new relay, best of three"
    print_table(title, ("peers", "object", *COMPARED), (row(*cell) for cell in _cells(wanted)))


def long_runs(wanted: Wanted) -> None:
    def row(peers: str, size: str) -> list[str]:
        name, _, count = SIZES[size]
        few = max(count // 15, 4)  # slow relays get fewer objects, for a round of about a second

        def median(relay: Relay, objects: int) -> Round:
            return sorted(rounds(relay, copies(name, objects, peers), REPEATS))[REPEATS // 2]

        ours = median(thinning_node, count)
        theirs = median(forwarding_orthanc, count if peers == "quick" else few)
        (plain,) = rounds(plain_script, copies(name, few, peers))
        return [peers, size, *compared(ours, theirs), _rate(plain)]

    title = "Objects a second in a long run, median of three rounds"
    headings = ("peers", "object", *COMPARED, "plain script")
    print_table(title, headings, (row(*cell) for cell in _cells(wanted)))


def other_loads(wanted: Wanted) -> None:
    def rows() -> Iterator[list[str]]:
        for name, (node, load) in OTHER_LOADS.items():
            if wanted(name):
                measured = alternating_rounds((node, forwarding_orthanc), load, REPEATS)
                yield [name, *compared(*map(min, measured))]

    print_table("Objects a second under other loads, best of three", ("load", *COMPARED), rows())


def first_object(wanted: Wanted) -> None:
    load = copies(loads.STATIC, 1)

    def times(relay: Relay) -> tuple[float, float]:
        with TemporaryDirectory() as temporary:
            files, start = load.files(Path(temporary)), time.perf_counter()
            with started(relay, Path(temporary)) as running:
                listening = time.perf_counter() - start
                return listening, running.send(load, files).seconds

    def row(name: str, relay: Relay) -> list[str]:
        measured = ((*times(relay), rounds(relay, load)[0].seconds) for _ in range(REPEATS))
        medians = map(statistics.median, zip(*measured, strict=True))
        return [name, *(f"{1000 * seconds:.0f} ms" for seconds in medians)]

    relays = {"Scintra": thinning_node, "Orthanc": forwarding_orthanc}
    print_table(
        "The first object after a start with an empty store, median of three",
        ("relay", "until it listens", "a static sent at once", "a static sent once it is idle"),
        (row(name, relay) for name, relay in relays.items() if wanted(name)),
    )


TABLES = {"bursts": bursts, "long": long_runs, "loads": other_loads, "start": first_object}


def main(arguments: Sequence[str]) -> None:
    words = [word.lower() for word in arguments if word not in TABLES]
    for table in [name for name in arguments if name in TABLES] or TABLES:
        TABLES[table](lambda name: all(word in name.lower() for word in words))


if __name__ == "__main__":
    main(sys.argv[1:])
