"""These fail if a new pynetdicom no longer goes through what dimse/tuning replaces."""

import socket
import threading

import pytest
from pynetdicom import association, build_context, dimse_messages, dul, transport
from pynetdicom.dimse_primitives import C_STORE

from scintra.config.model import Config, Peer
from scintra.dimse.scp.server import Server
from scintra.dimse.scu.client import Client
from scintra.dimse.scu.storage import StorageLink
from scintra.dimse.tuning import take_spool
from tests.support.node import peer

NM, EXPLICIT = "1.2.840.10008.5.1.4.1.1.20", "1.2.840.10008.1.2.1"


class Collector(list):
    write = list.append

    def new_file(self):
        return self

    def sync(self):
        pass

    def sender_has_finished(self):
        pass

    def serve(self, caller, exchange):
        take_spool(exchange.assoc)
        exchange.answer(0)


@pytest.fixture
def link():
    config = Config.model_validate({"node": {"port": 0}, "peers": {"us": peer("SCINTRA")}})
    collector = Collector()
    server = Server(lambda: config, collector, {C_STORE: ("store", collector.serve)})
    server.start()
    client = Client(config, Peer(ae_title="SCINTRA", host="127.0.0.1", port=server.port))
    yield StorageLink(client.open([build_context(NM, EXPLICIT)])), collector
    client.release()
    server.stop(1)


def test_datasets_bypass_the_small_reads_and_the_queues(link, monkeypatch):
    client, collector = link
    for owner, name in (
        (transport.AssociationSocket, "recv"),
        (dimse_messages.DIMSEMessage, "encode_msg"),
        (dul.DULServiceProvider, "_decode_pdu"),
    ):
        monkeypatch.delattr(owner, name)
    assert client.store(NM, "1.2", EXPLICIT, iter([bytes(3 << 20)])).state == "delivered"
    monkeypatch.undo()
    sizes = [len(chunk) for chunk in collector[1:]]
    assert (sum(sizes), max(sizes)) == (3 << 20, (1 << 20) - 6)


def test_requests_are_served_without_a_turn_of_the_polling_loop(link, monkeypatch):
    turns = []
    monkeypatch.setattr(association.ACSE, "is_aborted", lambda *_: turns.append(1))
    for _ in range(200):
        assert link[0].store(NM, "1.2", EXPLICIT, iter([bytes(2)])).state == "delivered"
    monkeypatch.undo()
    assert len(turns) < 100


def test_both_ends_turn_off_nagles_algorithm(link):
    readers = [thread for thread in threading.enumerate() if hasattr(thread, "wire")]
    assert len(readers) == 2
    assert all(
        r.wire.connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY) for r in readers
    )
