"""Stage the demo: real sockets and a real node, between two plain pynetdicom peers."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from pydicom import Dataset, dcmread
from pynetdicom import AE, evt
from pynetdicom.events import Event

from scintra.config.loading import load_config
from scintra.dicom.io import syntaxes
from scintra.dicom.nm.kinds import RAW_TYPES
from scintra.errors import ScintraError, UsageError
from scintra.node import Node
from scintra.phantoms.datasets import ct_object, nm_object
from scintra.store.catalog.status import read_status

_MARKER = ".made-by-scintra-demo"
_PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Journey:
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
    def keep(event: Event) -> int:
        number = len(list((folder / "pacs").iterdir())) + 1
        (folder / "pacs" / f"{number:02d}.dcm").write_bytes(event.encoded_dataset())
        return 0

    pacs = AE("PACS")
    pacs.maximum_pdu_size = 0
    for sop_class in {scan.SOPClassUID for scan in scans}:
        pacs.add_supported_context(sop_class)
    server = pacs.start_server(("127.0.0.1", 0), False, evt_handlers=[(evt.EVT_C_STORE, keep)])
    assert server is not None
    try:
        config = files(__package__).joinpath("scintra.yaml").read_text()
        (folder / "scintra.yaml").write_text(config.replace("PORT", str(server.server_address[1])))
        with Node(load_config(folder / "scintra.yaml")) as node:
            yield node
    finally:
        pacs.shutdown()


def send_and_wait(node: Node, scans: list[Dataset]) -> None:
    camera = AE("CAMERA")
    for sop_class in {scan.SOPClassUID for scan in scans}:
        camera.add_requested_context(sop_class, syntaxes.EXPLICIT)
    assoc = camera.associate("127.0.0.1", node.port, ae_title="LADDER")
    if not assoc.is_established:
        raise ScintraError("the camera could not associate with the node")
    try:
        for scan in scans:
            if (answer := assoc.send_c_store(scan)).get("Status") != 0:
                raise ScintraError(f"the node did not store a scan: {answer.get('ErrorComment')}")
    finally:
        assoc.release()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with node.store.engine.connect() as connection:
            status = read_status(connection, [], most=0)
        if not (status["objects"]["waiting"] or status["deliveries"]["waiting"]):
            return
        time.sleep(0.2)
    raise ScintraError(f"the node was still at work after {_PATIENCE_SECONDS} s")


def journeys(folder: Path, scans: list[Dataset]) -> list[Journey]:
    arrived = sorted(map(dcmread, (folder / "pacs").iterdir()), key=lambda d: d.SeriesNumber)
    sources = [result.SourceImageSequence[0].ReferencedSOPInstanceUID for result in arrived]
    return [
        Journey(
            scan, [r for r, uid in zip(arrived, sources, strict=True) if uid == scan.SOPInstanceUID]
        )
        for scan in scans
    ]
