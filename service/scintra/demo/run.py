"""Run the demo: a real node, between a simulated camera and a simulated PACS."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset, dcmread

from scintra.config.loading import load_config
from scintra.dicom.nm.kinds import RAW_TYPES
from scintra.dimse.demo_peers import running_pacs, send_from_camera
from scintra.errors import ScintraError, UsageError
from scintra.node import Node
from scintra.phantoms.datasets import ct_object, nm_object
from scintra.store.catalog.status import read_status

_MARKER = ".made-by-scintra-demo"
_TIMEOUT_SECONDS = 300


class ScanWithResults(NamedTuple):
    """One object that the camera sent, and what reached the PACS for it."""

    sent: Dataset
    results: list[Dataset]


def prepare_folder(folder: Path) -> None:
    if (
        folder.exists()
        and not (folder / _MARKER).exists()
        and (not folder.is_dir() or any(folder.iterdir()))
    ):
        raise UsageError(
            f"{folder} holds something other than an earlier demo; name another folder"
        )
    for name in ("camera", "pacs", "node"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in ("camera", "pacs"):
        (folder / name).mkdir(parents=True)
    (folder / _MARKER).touch()


def acquire(folder: Path) -> list[Dataset]:
    """A scan of each type, a CT slice, and one scan that is no longer raw."""
    corrected = nm_object("STATIC", seed=1)
    corrected.CorrectedImage = ["UNIF", "DECY"]
    corrected.SeriesDescription = "Decay corrected"
    scans = [*map(nm_object, RAW_TYPES), ct_object(), corrected]
    for scan in scans:
        name = scan.SeriesDescription.lower().replace(" ", "-")
        scan.save_as(folder / "camera" / f"{name}.dcm", enforce_file_format=True)
    return scans


@contextmanager
def running_node(folder: Path, scans: list[Dataset]) -> Iterator[Node]:
    with running_pacs(folder / "pacs", {scan.SOPClassUID for scan in scans}) as port:
        config = files(__package__).joinpath("scintra.yaml").read_text()
        (folder / "scintra.yaml").write_text(config.replace("PORT", str(port)))
        with Node(load_config(folder / "scintra.yaml")) as node:
            yield node


def send_and_wait(node: Node, scans: list[Dataset]) -> None:
    send_from_camera(scans, node.port, called_ae="LADDER")
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        status = read_status(node.store, [], most=0)
        if not (status["objects"]["waiting"] or status["deliveries"]["waiting"]):
            return
        time.sleep(0.2)
    raise ScintraError(f"the node was still working after {_TIMEOUT_SECONDS} s")


def scans_with_results(folder: Path, scans: list[Dataset]) -> list[ScanWithResults]:
    arrived = sorted(map(dcmread, (folder / "pacs").iterdir()), key=lambda d: d.SeriesNumber)
    sources = [result.SourceImageSequence[0].ReferencedSOPInstanceUID for result in arrived]
    return [
        ScanWithResults(
            scan, [r for r, uid in zip(arrived, sources, strict=True) if uid == scan.SOPInstanceUID]
        )
        for scan in scans
    ]
