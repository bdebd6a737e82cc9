"""Objects per second from storescu, through a relay, to storescp.

The node stores, thins, audits and forwards. Orthanc stores and forwards. The plain script thins
and forwards. Each gets the same files, under UIDs that it has not seen. "Quick" peers set
TCP_NODELAY; "stock" ones, like many cameras, don't.
"""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import dcmread
from pydicom.uid import generate_uid

from benchmarks.common import print_table
from tests.support.dcmtk import QUICK, STOCK, background, storescp, storescu
from tests.support.node import RunningNode
from tests.support.orthanc import orthanc
from tests.support.tools import ROOT, free_port, real_file, wait_for

Relay = Callable[[Path, int, dict[str, str]], AbstractContextManager[int]]

SIZES = {
    "static, 128 KB": ("raw/mediso-flood.dcm", 300),
    "whole body, 1 MB": ("raw/siemens-wholebody.dcm", 150),
    "SPECT, 12 MB": ("raw/lu177-tomo-6-windows.dcm", 30),
}
ROUNDS = 3


@contextmanager
def node(folder: Path, destination_port: int, env: dict[str, str]) -> Iterator[int]:
    with RunningNode(folder, destination_port, node={"workers": None}) as running:
        yield running.port


@contextmanager
def plain_script(folder: Path, destination_port: int, env: dict[str, str]) -> Iterator[int]:
    port = free_port()
    with background(
        [sys.executable, "-m", "benchmarks.plain_relay", port, destination_port], port, cwd=ROOT
    ):
        yield port


@contextmanager
def forwarding_orthanc(folder: Path, destination_port: int, env: dict[str, str]) -> Iterator[int]:
    folder.mkdir()
    (folder / "rule.lua").write_text("function OnStoredInstance(id) SendToModality(id, 'out') end")
    settings = {
        "LuaScripts": [str(folder / "rule.lua")],
        "DicomModalities": {"out": ["PACS", "127.0.0.1", destination_port]},
    }
    with orthanc(folder, env=env, **settings) as running:
        yield running.port


RELAYS: dict[str, Relay] = {"Scintra": node, "Orthanc": forwarding_orthanc, "plain": plain_script}


def fresh_copies(name: str, count: int, folder: Path) -> list[Path]:
    dataset, paths = dcmread(real_file(name)), [folder / f"{n}.dcm" for n in range(count)]
    for path in paths:
        dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = generate_uid()
        dataset.SeriesInstanceUID, dataset.StudyInstanceUID = generate_uid(), generate_uid()
        dataset.save_as(path)
    os.sync()
    return paths


def rate(relay: Relay, name: str, count: int, env: dict[str, str]) -> float:
    """The median of a few rounds, after one that warms the relay up."""
    with TemporaryDirectory() as temporary:
        folder, destination_port, rates = Path(temporary), free_port(), []
        arrived = folder / "arrived"
        with (
            storescp(destination_port, arrived, env=env),
            relay(folder / "relay", destination_port, env) as port,
        ):
            for number in (max(count // 4, 8), *[count] * ROUNDS):
                files = fresh_copies(name, number, folder)
                min_bytes = files[0].stat().st_size - 1024

                def all_arrived(number: int = number, min_bytes: int = min_bytes) -> bool:
                    found = list(os.scandir(arrived))
                    return len(found) == number and all(f.stat().st_size > min_bytes for f in found)

                start = time.perf_counter()
                assert storescu(port, "-R", *files, env=env).returncode == 0
                wait_for(all_arrived, 300, every=0.01)
                rates.append(number / (time.perf_counter() - start))
                shutil.rmtree(arrived)
                arrived.mkdir()
        return statistics.median(rates[1:])


def row(peers: str, size: str) -> list[str]:
    name, count = SIZES[size]
    env = QUICK if peers == "quick" else STOCK
    scintra_rate, orthanc_rate, plain = (
        # Slow combinations get fewer objects, so that every round takes a second or more.
        rate(
            relay,
            name,
            count
            if label == "Scintra" or (label, peers) == ("Orthanc", "quick")
            else max(count // 8, 10),
            env,
        )
        for label, relay in RELAYS.items()
    )
    rates = (
        f"{value:.0f}" if value > 20 else f"{value:.1f}"
        for value in (scintra_rate, orthanc_rate, plain)
    )
    return [
        peers,
        size,
        *rates,
        f"{scintra_rate / orthanc_rate:.2f}x",
        f"{scintra_rate / plain:.1f}x",
    ]


def main() -> None:
    headings = (
        "peers",
        "object",
        "Scintra",
        "Orthanc",
        "plain script",
        "over Orthanc",
        "over plain",
    )
    rows = (row(peers, size) for peers in sys.argv[1:] or ("quick", "stock") for size in SIZES)
    print_table("Objects a second", headings, rows)


if __name__ == "__main__":
    main()
