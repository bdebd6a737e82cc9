"""Who gets an association, and what is left when one ends."""

import errno
import os
import resource
import ssl
import threading
from contextlib import ExitStack

import pytest

from scintra.system import troubles
from tests.support import wire
from tests.support.certificates import Authority
from tests.support.endpoints import MATCHES, Acceptor, configured
from tests.support.node import RunningNode
from tests.support.tools import free_port, wait_for

ECHO = wire.request(wire.C_ECHO, wire.VERIFICATION)
ACCEPTED, REJECTED = 2, 3


def answer_to_request(connection, **options):
    with connection:
        connection.sendall(wire.association_request(**options))
        return wire.read_pdu(connection)


@pytest.mark.parametrize("sent", [b"", b"\1\0\0"], ids=["nothing", "part of a request"])
@pytest.mark.parametrize("is_closed", [True, False], ids=["closed", "held open"])
def test_connections_that_never_associate_take_no_slot(sent, is_closed):
    with Acceptor(max_associations=1) as acceptor, ExitStack() as held:
        for _ in range(10):
            connection = held.enter_context(wire.connect(acceptor.port))
            connection.sendall(sent)
            if is_closed:
                connection.close()
        assert answer_to_request(wire.connect(acceptor.port))[0] == ACCEPTED


def test_a_connection_that_closes_in_mid_request_leaves_no_thread():
    with Acceptor(timeout_seconds=600) as acceptor:
        threads = set(threading.enumerate())
        with wire.connect(acceptor.port) as connection:
            connection.sendall(b"\1\0\0")
            wait_for(lambda: any(hasattr(t, "dul") for t in set(threading.enumerate()) - threads))
        wait_for(lambda: set(threading.enumerate()) <= threads)


def test_silent_connections_are_closed_at_the_limit_but_an_association_is_not():
    with Acceptor(timeout_seconds=600) as acceptor, ExitStack() as held:
        camera = held.enter_context(wire.associate(acceptor.port))
        silent = [held.enter_context(wire.connect(acceptor.port)) for _ in range(260)]
        assert wire.read_pdu(silent[0])[0] is None
        assert wire.store(camera, "1.2", bytes(2)) == 0
        assert answer_to_request(wire.connect(acceptor.port))[0] == ACCEPTED


def test_silent_connections_to_the_tls_port_take_no_slot(tmp_path):
    authority, port = Authority(tmp_path), free_port()
    context = ssl.create_default_context(cafile=authority.path)

    def secured():
        return context.wrap_socket(wire.connect(port), server_hostname="127.0.0.1")

    with Acceptor(max_associations=1, tls=authority.section(port=port)) as acceptor:
        with wire.connect(port), secured(), secured():
            assert answer_to_request(secured())[0] == ACCEPTED
        assert acceptor.refusals == []


def test_a_node_with_no_file_descriptors_left_says_so_and_recovers(tmp_path):
    with RunningNode(tmp_path) as node:
        limits = resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        camera = wire.connect(node.port)
        said = wait_for(lambda: node.logged("a caller could not be served"))
        resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, limits)
        assert said[0]["fault"] == os.strerror(errno.EMFILE)
        assert answer_to_request(camera)[0] == ACCEPTED


def test_a_listener_that_fails_is_reported_and_started_again(monkeypatch):
    with Acceptor() as acceptor:
        with monkeypatch.context() as patch:
            patch.setattr("socketserver.BaseServer._handle_request_noblock", None)
            camera = wire.connect(acceptor.port)
            failed = wait_for(lambda: [t for t in troubles.current() if "DICOM" in t.subject])
        assert failed[0].vital
        assert answer_to_request(camera)[0] == ACCEPTED


def fail(*_):
    raise RuntimeError


def test_a_caller_that_cannot_be_checked_is_told_to_try_later():
    with Acceptor() as acceptor:
        acceptor.current_config = fail
        options = {"calling": b"STRANGER", "abstract": wire.VERIFICATION}
        assert answer_to_request(wire.connect(acceptor.port), **options) == (REJECTED, b"\0\2\1\1")
        assert "could not check the caller: an internal error" in acceptor.refusals[0]
        assert "RuntimeError" in acceptor.refusals[0]


def test_a_refusal_that_cannot_be_recorded_changes_no_answer():
    with Acceptor(may=["store"]) as acceptor:
        acceptor.audit_refusal = fail
        rejection = answer_to_request(wire.connect(acceptor.port), calling=b"STRANGER")
        assert rejection == (REJECTED, b"\0\1\1\3")
        with wire.associate(acceptor.port, more=[wire.FIND]) as camera:
            assert wire.store(camera, "1.2", bytes(2)) == 0


def test_a_right_that_is_withdrawn_in_mid_object_leaves_no_file():
    with Acceptor(timeout_seconds=600) as acceptor, wire.associate(acceptor.port) as camera:
        camera.sendall(wire.store_command("1.2") + wire.data_pdu(0, bytes(8)))
        wait_for(lambda: acceptor.unfinished)
        acceptor.config = configured(may=[], timeout_seconds=600)
        acceptor.server.reload()
        camera.sendall(wire.data_pdu(2, bytes(8)))
        assert wire.read_message(camera)[wire.STATUS] == 0x0124
        wait_for(lambda: not acceptor.unfinished)


def test_a_peer_that_is_removed_can_no_longer_echo():
    with (
        Acceptor() as acceptor,
        wire.associate(acceptor.port, abstract=wire.VERIFICATION) as camera,
    ):
        acceptor.config = acceptor.config.model_copy(update={"peers": {}})
        acceptor.server.reload()
        camera.sendall(ECHO)
        assert wire.read_message(camera)[wire.STATUS] == 0x0124


def test_a_command_with_two_uids_leaves_no_file():
    with Acceptor(timeout_seconds=600) as acceptor, wire.associate(acceptor.port) as camera:
        camera.sendall(wire.store_command("1.2\\3.4"))
        assert wire.read_message(camera) == 7
        wait_for(lambda: not acceptor.unfinished)


def test_a_request_without_a_dataset_is_not_given_the_next_ones():
    fields = wire.request_fields(wire.C_STORE, wire.NM_STORAGE) | {
        wire.DATASET_TYPE: wire.NO_DATASET
    }
    empty, whole = wire.data_pdu(3, wire.command_set(fields)), wire.store_command("1.3")
    with Acceptor() as acceptor, wire.associate(acceptor.port) as camera:
        acceptor.before_serving = lambda exchange: wait_for(lambda: acceptor.unfinished)
        camera.sendall(empty + whole + wire.data_pdu(2, bytes(8)))
        assert wire.read_message(camera)[wire.STATUS] == 0xC000
        assert wire.read_message(camera)[wire.STATUS] == 0


def test_a_release_right_after_a_query_still_gets_the_matches():
    """Stock pynetdicom stops at the release request, and answers Success."""
    with Acceptor() as acceptor, wire.associate(acceptor.port, abstract=wire.FIND) as station:
        acceptor.before_serving = lambda e: wait_for(lambda: e.assoc.dul.peek_next_pdu())
        station.sendall(wire.request(wire.C_FIND, wire.FIND) + wire.data_pdu(2, b"") + wire.RELEASE)
        *responses, ending = iter(lambda: wire.read_message(station), None)
    assert [response[wire.STATUS] for response in responses] == [0xFF00] * MATCHES + [0]
    assert ending == 6
