"""Orthanc on loopback, with a folder of its own."""

import json
from contextlib import contextmanager

from tests.support.dcmtk import QUICK, background
from tests.support.tools import direct, free_port, is_listening, program, wait_for


class Orthanc:
    def __init__(self, port, http_port):
        self.port, self.http_port = port, http_port

    def call(self, path, body=None, parse=True):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        with direct.open(f"http://127.0.0.1:{self.http_port}{path}", data, timeout=120) as answer:
            return json.load(answer) if parse else None


@contextmanager
def orthanc(folder, port=None, env=QUICK, **settings):
    folder.mkdir(exist_ok=True)
    server = Orthanc(port or free_port(), free_port())
    config = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "DicomAet": "PACS",
        "DicomPort": server.port,
        "HttpPort": server.http_port,
        "RemoteAccessAllowed": False,
        "SaveJobs": False,
        **settings,
    }
    (folder / "orthanc.json").write_text(json.dumps(config))
    with background([program("Orthanc"), folder / "orthanc.json"], server.port, env=env):
        wait_for(lambda: is_listening(server.http_port))
        yield server
