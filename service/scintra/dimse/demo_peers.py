"""The demo's camera and PACS. They use unchanged pynetdicom, as another system would."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydicom import Dataset
from pynetdicom import AE, evt
from pynetdicom.events import Event

from scintra.dicom.io import syntaxes
from scintra.dimse.contexts import VERIFICATION
from scintra.errors import ScintraError

_LOOPBACK = "127.0.0.1"


@contextmanager
def running_pacs(folder: Path, sop_classes: Iterable[str]) -> Iterator[int]:
    """A PACS that writes what it receives to numbered files in `folder`. Yields its port."""

    def save(event: Event) -> int:
        number = len(list(folder.iterdir())) + 1
        (folder / f"{number:02d}.dcm").write_bytes(event.encoded_dataset())
        return 0

    pacs = AE("PACS")
    pacs.maximum_pdu_size = 0
    for sop_class in (VERIFICATION, *sop_classes):
        pacs.add_supported_context(sop_class)
    server = pacs.start_server((_LOOPBACK, 0), False, evt_handlers=[(evt.EVT_C_STORE, save)])
    assert server is not None
    try:
        yield server.server_address[1]
    finally:
        pacs.shutdown()


def send_from_camera(scans: Sequence[Dataset], port: int, called_ae: str) -> None:
    camera = AE("CAMERA")
    for sop_class in {scan.SOPClassUID for scan in scans}:
        camera.add_requested_context(sop_class, syntaxes.EXPLICIT)
    assoc = camera.associate(_LOOPBACK, port, ae_title=called_ae)
    if not assoc.is_established:
        raise ScintraError("the camera could not associate with the node")
    try:
        for scan in scans:
            if (answer := assoc.send_c_store(scan)).get("Status") != 0:
                raise ScintraError(f"the node did not store a scan: {answer.get('ErrorComment')}")
    finally:
        assoc.release()
