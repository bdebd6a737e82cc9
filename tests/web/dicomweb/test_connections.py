"""Requests as unusual or faulty clients write them."""

import json
import socket
import ssl
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest

from tests.support.certificates import Authority
from tests.support.dicomweb import (
    MULTIPART,
    ask,
    client_of,
    instance,
    multipart,
    root_of,
    token_of,
    web_node,
)
from tests.support.objects import as_bytes
from tests.support.tools import wait_for

TOKEN = f"Authorization: Bearer {token_of('web')}"
OFFER_OF_HTTP_2 = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"
MORE_THAN_SOCKETS_HOLD = 16_000_000


def connect(node):
    return socket.create_connection(("127.0.0.1", urlsplit(node.console).port), timeout=20)


def head(method, path, *headers, version="1.1"):
    start = f"{method} /dicom-web/SCINTRA/{path} HTTP/{version}"
    return "\r\n".join([start, "Host: a", f"Content-Type: {MULTIPART}", *headers, "\r\n"]).encode()


def upload(body, *headers, **more):
    return head("POST", "studies", f"Content-Length: {len(body)}", *headers, **more) + body


def chunked_upload(body, *headers, trailer=""):
    trailers = f"{trailer}\r\n".encode() * bool(trailer)
    chunks = b"%x\r\n%s\r\n0\r\n%s\r\n" % (len(body), body, trailers)
    return head("POST", "studies", "Transfer-Encoding: chunked", *headers) + chunks


def start_of_answer(caller, request):
    caller.sendall(request)
    answer = HTTPResponse(caller)
    answer.begin()
    return answer


def exchange(caller, request):
    with start_of_answer(caller, request) as answer:
        return answer.status, answer.read()


def test_an_offer_of_http_2_is_declined_and_its_request_is_served(served):
    bodies = [multipart(as_bytes(instance(600, number=number))) for number in (1, 2, 3)]
    with connect(served) as caller:
        for request in [
            upload(bodies[0], TOKEN, *OFFER_OF_HTTP_2),
            head("GET", "studies?PatientID=W600", TOKEN, *OFFER_OF_HTTP_2),
            chunked_upload(bodies[1], TOKEN, *OFFER_OF_HTTP_2),
            upload(bodies[2], TOKEN, *OFFER_OF_HTTP_2, "Connection: close"),
        ]:
            assert exchange(caller, request)[0] == 200
        assert caller.recv(1) == b""
    assert len(served.column("id FROM objects WHERE patient_id = 'W600'")) == 3


def test_a_trailer_is_not_a_header(served):
    body = multipart(as_bytes(instance(601)))
    with connect(served) as caller:
        assert exchange(caller, chunked_upload(body, trailer=TOKEN))[0] == 401
        assert exchange(caller, chunked_upload(body, TOKEN, trailer="Digest: none"))[0] == 200


def test_bytes_after_a_request_neither_replace_its_answer_nor_get_into_it(served):
    body = multipart(as_bytes(instance(602, PixelData=bytes(MORE_THAN_SOCKETS_HOLD))))
    with connect(served) as caller:
        assert exchange(caller, upload(body, TOKEN) + b"\0")[0] == 200
        assert caller.recv(1) == b""
    with connect(served) as caller:
        with start_of_answer(caller, head("GET", "studies/1.2.9.602", TOKEN)) as answer:
            caller.sendall(b"\0")
            assert bytes(MORE_THAN_SOCKETS_HOLD) in answer.read()
        assert caller.recv(1) == b""


@pytest.mark.parametrize(("header", "version"), [("Connection: close", "1.1"), ("A: b", "1.0")])
def test_a_caller_that_sends_all_of_its_last_request_before_it_reads_gets_the_refusal(
    served, header, version
):
    request = upload(bytes(MORE_THAN_SOCKETS_HOLD), header, version=version)
    with connect(served) as caller:
        assert exchange(caller, request)[0] == 401
        assert caller.recv(1) == b""


def test_a_request_that_cannot_be_read_is_refused_with_its_cause(served):
    for request, cause in [
        (head("GET", "studies?PatientName=Åberg"), b"percent-encode"),
        (head("GET", "studies?StudyInstanceUID=" + "1" * 65_536), b"64 KiB"),
        (head("CONNECT", "studies", *OFFER_OF_HTTP_2), b"not valid"),
        (head("POST", "studies", TOKEN, "Transfer-Encoding: chunked") + b"no\r\n", b"not valid"),
    ]:
        with connect(served) as caller:
            status, text = exchange(caller, request)
        assert (status, cause in text) == (400, True), text
    uids = ",".join(f"1.2.{10**58 + number}" for number in range(500))
    answer = ask(root_of(served), f"studies?StudyInstanceUID={uids}", Cookie="a=" + "b" * 30_000)
    assert answer.status == 204


@pytest.mark.long
def test_an_answer_to_a_caller_that_left_with_a_request_in_line_is_not_recorded_as_sent(tmp_path):
    authority = Authority(tmp_path)
    key, certificate = authority.issue("node")
    tls = ssl.create_default_context(cafile=authority.path)
    with web_node(tmp_path, console={"key": key, "certificate": certificate}) as node:
        sent = instance(603, PixelData=bytes(2 * MORE_THAN_SOCKETS_HOLD))
        client_of(node, trusted=authority.path).store_instances([sent])
        with tls.wrap_socket(connect(node), server_hostname="127.0.0.1") as caller:
            caller.sendall(head("GET", "studies/1.2.9.603", TOKEN) + head("GET", "studies", TOKEN))
            caller.recv(1)
        (details,) = wait_for(lambda: node.column("details FROM audit WHERE event = 'retrieved'"))
    assert json.loads(details)["instances"] == 0


@pytest.mark.long
def test_a_form_that_stops_halfway_is_given_up_and_is_no_fault_of_the_node(tmp_path):
    form = "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 99\r\n\r\nname="
    with web_node(tmp_path, node={"timeout_seconds": 1}) as node, connect(node) as caller:
        assert exchange(caller, f"POST /sign-in HTTP/1.1\r\nHost: a\r\n{form}".encode())[0] == 408
        assert caller.recv(1) == b""
    assert "internal error" not in node.log.read_text()
