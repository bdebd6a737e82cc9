"""The network package's two ends, in this process and with no store behind them."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from pydicom import Dataset
from pynetdicom import build_context
from pynetdicom.dimse_primitives import C_FIND, C_GET, C_STORE

from scintra.config.model import Config, Peer
from scintra.dimse.scp.server import Server
from scintra.dimse.scu.client import Client
from scintra.dimse.scu.storage import StorageLink
from scintra.dimse.tuning import take_spool
from tests.support import wire
from tests.support.node import peer

NM, EXPLICIT = wire.NM_STORAGE.decode(), wire.EXPLICIT.decode()
MATCHES = 3


def configured(may=("store", "query", "retrieve"), tls=None, **node):
    peers = {"camera": peer("CAM1", may=may)}
    settings = {"node": {"port": 0, "ae_title": "HALF", **node}, "peers": peers}
    return Config.model_validate(settings | ({"tls": tls} if tls else {}))


def match():
    dataset = Dataset()
    dataset.QueryRetrieveLevel = "STUDY"
    return dataset


class _Spool:
    def __init__(self, unfinished):
        self.size, self._unfinished = 0, unfinished
        unfinished.add(self)

    def write(self, chunk):
        self.size += len(chunk)

    def sync(self):
        pass

    def discard(self):
        self._unfinished.discard(self)


class Acceptor:
    """Our server. It takes any object, finds three matches, and sends `to_get` for a C-GET."""

    def __init__(self, **settings):
        self.config = configured(**settings)
        self.unfinished, self.refusals, self.to_get = set(), [], [bytes(2)]
        self.before_serving = lambda exchange: None
        services = {
            C_STORE: ("store", self._store),
            C_FIND: ("query", self._find),
            C_GET: ("retrieve", self._get),
        }
        self.server = Server(lambda: self.current_config(), self, services)
        self.port = self.server.port

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *_):
        self.server.stop(0)

    def current_config(self):
        return self.config

    def audit_refusal(self, origin, reason):
        self.refusals.append(reason)

    def new_file(self):
        return _Spool(self.unfinished)

    def _store(self, caller, exchange):
        self.before_serving(exchange)
        if spool := take_spool(exchange.assoc):
            spool.discard()
        exchange.answer(0 if spool else 0xC000)

    def _find(self, caller, exchange):
        self.before_serving(exchange)
        for _ in range(MATCHES):
            if not exchange.is_disconnected:
                exchange.answer(0xFF00, match())
        exchange.answer(0)

    def _get(self, caller, exchange):
        link = StorageLink(exchange.assoc)
        sent = (NM, EXPLICIT) in link.accepted and link.store(
            NM, "1.2", EXPLICIT, iter(self.to_get)
        ).state == "delivered"
        exchange.answer(0 if sent else 0xA702)


def client_of(port, timeout_seconds=30):
    entry = Peer(ae_title="PACS", host="127.0.0.1", port=port)
    return Client(configured(timeout_seconds=timeout_seconds), entry)


@contextmanager
def storage_link(port, timeout_seconds=30):
    client = client_of(port, timeout_seconds)
    try:
        yield StorageLink(client.open([build_context(NM, EXPLICIT)]))
    finally:
        client.release()


@contextmanager
def scripted_acceptor(script, acceptance=None):
    """Accepts one association and gives it to `script`. Yields the port, and a future."""

    def serve():
        with listener.accept()[0] as connection, suppress(ConnectionError):
            connection.settimeout(60)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            wire.read_pdu(connection)
            connection.sendall(wire.acceptance() if acceptance is None else acceptance)
            return script(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        listener.settimeout(60)
        # What a slow reader has not read then stays with the sender, as it does on a slow link.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        yield listener.getsockname()[1], (played := thread.submit(serve))
        played.result()
