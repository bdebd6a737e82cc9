"""Stock pynetdicom as a sender, and as a destination that misbehaves to order."""

import socket
from contextlib import contextmanager

from pydicom.uid import ExplicitVRLittleEndian
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt
from pynetdicom.sop_class import NuclearMedicineImageStorage, Verification

from tests.support.tools import free_port


def no_delay(event):
    event.assoc.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def keep_responses(assoc):
    """pynetdicom's own loop can take a quick response from under the thread that awaits it."""
    take = assoc.dimse.get_msg

    def get_msg(block=False):
        message = assoc.dimse.peek_msg()[1]
        is_request = message is not None and message.MessageIDBeingRespondedTo is None
        return take(block) if block or is_request else (None, None)

    assoc.dimse.get_msg = get_msg


@contextmanager
def association(
    port, contexts=None, called="HALF", calling="CAM1", handlers=(), timeout=30, **options
):
    contexts = contexts or [build_context(NuclearMedicineImageStorage, ExplicitVRLittleEndian)]
    handlers = [(evt.EVT_CONN_OPEN, no_delay), *handlers]
    entity = AE(calling)
    entity.acse_timeout = entity.dimse_timeout = timeout
    assoc = entity.associate("127.0.0.1", port, contexts, called, evt_handlers=handlers, **options)
    keep_responses(assoc)
    try:
        yield assoc
    finally:
        assoc.release()


def send(port, *datasets, **titles):
    """Each in its own transfer syntax; gives the statuses."""
    kinds = {(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID) for dataset in datasets}
    with association(port, [build_context(*kind) for kind in kinds], **titles) as assoc:
        return [assoc.send_c_store(dataset).get("Status") for dataset in datasets]


class ScriptedPacs:
    """`answer(event)` gives each C-STORE's status. `offered` has every dataset, in order."""

    def __init__(self, answer=lambda event: 0, port=None):
        self.port, self.offered, self._answer = port or free_port(), [], answer

    def __enter__(self):
        self._entity = AE("PACS")
        self._entity.supported_contexts = AllStoragePresentationContexts
        self._entity.add_supported_context(Verification)
        handlers = [(evt.EVT_C_STORE, self._store), (evt.EVT_CONN_OPEN, no_delay)]
        self._entity.start_server(("127.0.0.1", self.port), block=False, evt_handlers=handlers)
        return self

    def __exit__(self, *_):
        self._entity.shutdown()

    def _store(self, event):
        event.dataset.file_meta = event.file_meta
        self.offered.append(event.dataset)
        return self._answer(event)
