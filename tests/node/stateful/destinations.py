"""What the node sends to. Each keeps its own record of what it was given."""

import threading
from contextlib import ExitStack
from io import BytesIO
from queue import SimpleQueue

from pydicom import dcmread
from pynetdicom import AE, build_context, build_role, evt
from pynetdicom.sop_class import NuclearMedicineImageStorage, XRayAngiographicImageStorage
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelGet as Get

from tests.node.stateful.scans import SYNTAXES, as_sent
from tests.support.node import peer
from tests.support.objects import item
from tests.support.peers import association, no_delay
from tests.support.scripted_web import Reply, scripted_web, store_report
from tests.support.tools import free_port

REFUSES = "refuses"  # the one fault that fails a delivery; the others make it wait


class Archive:
    """Stock pynetdicom."""

    FAULTS = ("rejects", "is busy", "aborts", REFUSES)

    def __init__(self, ae_title):
        self._ae_title, self._port = ae_title, free_port()
        self._offers, self._fault = SimpleQueue(), None
        self._entity = AE(ae_title)
        for sop_class in (NuclearMedicineImageStorage, XRayAngiographicImageStorage):
            self._entity.add_supported_context(sop_class, list(SYNTAXES.values()))
        handlers = [(evt.EVT_C_STORE, self._store), (evt.EVT_CONN_OPEN, no_delay)]
        self._entity.start_server(("127.0.0.1", self._port), block=False, evt_handlers=handlers)

    def entry(self):
        return peer(self._ae_title, self._port)

    def set_fault(self, fault):
        self._fault = fault
        self._entity.require_calling_aet = ["NOBODY"] if fault == "rejects" else []

    def new_datasets(self):
        """Each dataset since the last call, in order, and whether it was taken."""
        return [self._offers.get() for _ in range(self._offers.qsize())]

    def close(self):
        threading.Thread(target=self._entity.shutdown).start()  # it takes half a second

    def _store(self, event):
        if (fault := self._fault) in ("rejects", "aborts"):
            event.assoc.abort()
        if fault not in (None, REFUSES):
            return 0xA700
        self._offers.put((dcmread(BytesIO(event.encoded_dataset())), not fault))
        return 0xC000 if fault else 0


class WebArchive(ExitStack):
    """A STOW-RS server, with the same faults as an Archive."""

    FAULTS = Archive.FAULTS

    def __init__(self):
        super().__init__()
        self._offers, self._fault = SimpleQueue(), None
        self._url = self.enter_context(scripted_web(self._store)).url

    def entry(self):
        return {"url": self._url}

    def set_fault(self, fault):
        self._fault = fault

    def new_datasets(self):
        return [self._offers.get() for _ in range(self._offers.qsize())]

    def _store(self, request):
        if (fault := self._fault) not in (None, REFUSES):
            return {"rejects": Reply(401), "is busy": Reply(503), "aborts": None}[fault]
        self._offers.put((dataset := request.dataset(), not fault))
        if fault:
            return store_report(409, failed=dataset.SOPInstanceUID, reason=0xC000)
        return store_report(stored=dataset.SOPInstanceUID)


class Share:
    """A folder. A file that is replaced between two calls of `new_datasets` is seen only once."""

    FAULTS = ("is gone",)

    def __init__(self, folder):
        self._folder = self._now_at = folder
        self._seen = {}
        folder.mkdir()

    def entry(self):
        return {"folder": str(self._folder)}

    def set_fault(self, fault):
        self._now_at = self._now_at.rename(self._folder.with_suffix(".gone" if fault else ""))

    def new_datasets(self):
        made_again = self._now_at != self._folder and self._folder.exists()
        assert not made_again, "promise 9: a folder that had gone was made again"
        found = []
        for file in sorted(self._now_at.rglob("[!.]*.dcm")):
            name, facts = file.relative_to(self._now_at), file.stat()
            if self._seen.get(name) != (stamp := (facts.st_ino, facts.st_mtime_ns)):
                self._seen[name] = stamp
                found.append((dcmread(file), True))
        return found

    def close(self):
        pass


def retrieve(port, scan):
    """What a viewer's C-GET brings."""
    got = []

    def store(event):
        got.append(dcmread(BytesIO(event.encoded_dataset())))
        return 0

    keys = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
    wanted = item(QueryRetrieveLevel="IMAGE", **{key: as_sent(scan).get(key) for key in keys})
    sop_class = as_sent(scan).SOPClassUID
    contexts = [build_context(sop_class, syntax) for syntax in SYNTAXES.values()]
    role = build_role(sop_class, scp_role=True)
    with association(
        port,
        [build_context(Get), *contexts],
        called="SCINTRA",
        calling="VIEW",
        handlers=[(evt.EVT_C_STORE, store)],
        ext_neg=[role],
    ) as assoc:
        list(assoc.send_c_get(wanted, Get))
    return got
