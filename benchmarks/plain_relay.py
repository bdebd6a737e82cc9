"""A minimal relay for comparison: pynetdicom and numpy's binomial, with nothing stored."""

import sys

import numpy as np
from pydicom.uid import ExplicitVRLittleEndian, generate_uid
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.events import Event


def main(port: int, destination_port: int) -> None:
    generator = np.random.default_rng(0)

    def relay(event: Event) -> int:
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        counts = dataset.pixel_array
        dataset.PixelData = generator.binomial(counts, 0.5).astype(counts.dtype).tobytes()
        dataset.SOPInstanceUID = generate_uid()
        sender = AE()
        sender.add_requested_context(dataset.SOPClassUID, ExplicitVRLittleEndian)
        assoc = sender.associate("127.0.0.1", destination_port)
        status: int = assoc.send_c_store(dataset).Status
        assoc.release()
        return status

    receiver = AE()
    receiver.supported_contexts = AllStoragePresentationContexts
    receiver.start_server(("127.0.0.1", port), evt_handlers=[(evt.EVT_C_STORE, relay)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
