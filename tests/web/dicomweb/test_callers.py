import base64
import json
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from scintra.audit.messages import audit_message
from scintra.config.model import Config
from scintra.store.audit_records import AuditRecord
from tests.support.certificates import Authority
from tests.support.dicomweb import (
    END,
    START,
    answer_to,
    ask,
    client_of,
    instance,
    multipart,
    root_of,
    start_request,
    token_of,
    web_node,
    web_peer,
)
from tests.support.node import HALF
from tests.support.objects import as_bytes
from tests.support.tools import free_port, wait_for
from tests.support.web import Web, add_user


def records(node, event, peer):
    query = "SELECT patient_id, details FROM audit WHERE event = ? AND peer = ? ORDER BY number"
    return [(patient, json.loads(details)) for patient, details in node.sql(query, event, peer)]


def test_only_a_peers_token_admits_and_only_to_its_rights(served):
    root, body = root_of(served), multipart(as_bytes(instance(400)))
    for name in (None, "nobody", "elsewhere"):
        answer = ask(root, "studies", body, name)
        assert (answer.status, answer.headers["WWW-Authenticate"][:6]) == (401, "Bearer")
    assert ask(root, f"studies?access_token={token_of('web')}", name=None).status == 401
    assert ask(root_of(served, "UNKNOWN"), "studies", body).status == 404
    assert ask(root, "studies", body, "station").status == 403
    assert ask(root, "studies", body, X_Forwarded_For="192.0.2.1").status == 403
    assert not served.column("id FROM objects WHERE patient_id = 'W400'")
    assert ask(root_of(served, "scintra"), "studies", body, "sender").status == 200
    for path in ("studies", "studies/1.2.9.400", "studies/1.2.9.400/metadata"):
        assert ask(root, path, name="sender").status == 403
    assert "may: [retrieve]" in records(served, "association-refused", "sender")[-1][1]["reason"]


def test_the_administrator_but_not_the_caller_learns_why_a_token_is_refused(served):
    def refusal(name):
        told = ask(root_of(served), "studies", name=name).body.decode()
        assert name not in told
        return served.logged("association refused")[-1]["reason"]

    assert refusal("elsewhere") == "the peer 'elsewhere' has this token, but its host is 127.0.0.9"
    file = served.folder / "station.token"
    file.write_text("")
    try:
        assert "for the peer 'station', the token file is empty" in refusal("station")
    finally:
        file.write_text(token_of("station"))
    assert ask(root_of(served), "studies?PatientID=none", name="station").status == 204


def test_a_console_session_is_no_token_and_a_token_is_no_session(served):
    add_user(served, "ada", "administrator")
    signed_in = Web(served.console)
    signed_in.sign_in("ada")
    assert signed_in.get("peers").url == "peers"
    assert signed_in.get("dicom-web/SCINTRA/studies").status == 401
    with_token = Web(served.console, headers={"Authorization": f"Bearer {token_of('web')}"})
    assert with_token.get("peers").url.startswith("sign-in")


def test_originals_are_hidden_from_a_peer_without_that_right(served):
    client_of(served).store_instances([instance(401)])
    for name, statuses in [("web", [200, 200]), ("station", [204, 404])]:
        paths = ("studies?PatientID=W401", "studies/1.2.9.401")
        assert [ask(root_of(served), path, name=name).status for path in paths] == statuses


def test_patients_are_in_the_audit_trail_but_not_the_log_and_tokens_are_in_neither(served):
    root, token = root_of(served), token_of("web")
    client_of(served).store_instances([instance(402)])
    for name in ("web", "nobody", "sender"):
        ask(root, f"studies?PatientName=Webb%5ENumber402&access_token={token}", name=name)
    ask(root_of(served, token), "studies")
    query = records(served, "query", "web")[-1][1]
    assert base64.b64decode(query["encoded_query"]) == b"studies?PatientName=Webb%5ENumber402"
    assert "W402" in dict(records(served, "viewed", "web"))
    ask(root, "studies/1.2.9.402")
    retrieved = wait_for(lambda: dict(records(served, "retrieved", "web")).get("W402"))
    assert (retrieved["service"], retrieved["instances"]) == ("WADO-RS", 1)
    log, trail = served.log.read_text(), str(served.sql("SELECT * FROM audit"))
    assert "Webb" not in log
    assert "the-test-token" not in log + trail

    record = AuditRecord(1, "now", "query", "web", "", "", "", "", query, "")
    searched = audit_message(record, Config()).find("ParticipantObjectIdentification")
    assert searched.get("ParticipantObjectID") == "QIDO-RS"
    assert searched.find("ParticipantObjectDetail").get("type") == "QueryEncoding"


@pytest.mark.long
def test_over_https_a_title_chooses_the_rule_and_a_pool_sees_only_its_own_results(tmp_path):
    authority = Authority(tmp_path)
    key, certificate = authority.issue("node")
    (tmp_path / "secret").write_text("a secret that is long enough to pass")
    url = f"http://127.0.0.1:{free_port()}/dicom-web"
    peers = {
        "pool": web_peer(tmp_path, "pool", may=["query", "retrieve"], url=url),
        "station": web_peer(tmp_path, "station", may=["query", "retrieve"]),
    }
    pooled = {"name": "pooled", "deidentify": {"secret_file": "secret"}, "send_to": ["pool"]}
    console = {"key": key, "certificate": certificate}
    with web_node(tmp_path, peers, [HALF, HALF | pooled], console) as node:
        web, pool, station = (client_of(node, n, "HALF", authority.path) for n in ("web", *peers))
        web.store_instances([instance(403)])
        wait_for(lambda: node.states() == ["done"])
        (own,) = pool.search_for_instances()
        assert "W403" not in str(own)
        assert len(station.search_for_instances()) == 2
        assert len(pool.retrieve_study(own["0020000D"]["Value"][0])) == 1
        with pytest.raises(OSError, match="404"):
            pool.retrieve_study("1.2.9.403")


@pytest.mark.long
def test_the_nodes_limits_hold_as_over_dimse(tmp_path):
    node = web_node(tmp_path, node={"max_associations": 1, "timeout_seconds": 3})
    with node.start_with({"limits.OBJECT_BYTES": 30_000_000}):
        root, file = root_of(node), as_bytes(instance(404, PixelData=bytes(25_000_000)))
        silent = socket.create_connection(("127.0.0.1", urlsplit(root).port), timeout=60)
        stalled = start_request(root, "studies", START + file[:99_999], Content_Length="999999")
        wait_for(node.files)
        busy = ask(root, "studies")
        assert (busy.status, busy.headers["Retry-After"]) == (503, "5")
        assert answer_to(stalled).status == 408
        with silent:
            assert silent.recv(1) == b""
        assert ask(root, "studies", iter([START, file, file, END])).status == 413
        assert not node.files()

        assert ask(root, "studies", multipart(file)).status == 200
        not_reading = start_request(root, "studies/1.2.9.404")
        ((_, ended),) = wait_for(lambda: records(node, "retrieved", "web"))
        assert (ended["instances"], ended["failed"]) == (0, 1)
        not_reading.close()

        body = multipart(as_bytes(instance(405, PixelData=bytes(99_999))))
        begun = start_request(root, "studies", body[:-9], Content_Length=str(len(body)))
        wait_for(lambda: len(node.files()) == 2)
        node.settings["peers"]["web"]["may"] = ["query"]
        node.write_config()
        node.reload()
        begun.send(body[-9:])
        assert (answer_to(begun).status, len(node.files())) == (403, 1)


@pytest.mark.long
def test_without_free_space_a_sender_is_told_to_try_later(tmp_path):
    with web_node(tmp_path, node={"min_free_mb": 10**9}) as node:
        answer = ask(root_of(node), "studies/1.2.9.406", multipart(as_bytes(instance(406))))
        (failed,) = answer.json()["00081198"]["Value"]
        assert (answer.status, failed["00081197"]["Value"]) == (503, [0xA700])
        assert not node.files()


@pytest.mark.parametrize(
    ("start", "again"),
    [
        (b"GET /", b"a" * 1024),
        (b"GET / HTTP/1.1\r\nHost: a\r\n", b"Name: value\r\n" * 80),
        (b"", b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n" * 300),
    ],
    ids=["an address", "headers", "requests"],
)
def test_a_caller_that_sends_without_end_is_disconnected(served, start, again):
    root = root_of(served)
    with socket.create_connection(("127.0.0.1", urlsplit(root).port), timeout=20) as caller:
        caller.sendall(start)
        with pytest.raises(ConnectionError):
            caller.sendall(again * (32 * 1024**2 // len(again)))
    assert ask(root, "studies?PatientID=nobody").status in (200, 204)


@pytest.mark.long
def test_the_example_in_the_docs_gets_its_result(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[3] / "docs" / "dicomweb.md").read_text()
    example = page.partition("```python\n")[2].partition("```")[0]
    (tmp_path / "scan.dcm").write_bytes(as_bytes(instance(407)))
    viewer = web_peer(tmp_path, "viewer", may=["store", "query", "retrieve"])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    with web_node(tmp_path, {"viewer": viewer}, [HALF]) as node:
        exec(example.replace("http://127.0.0.1:8080/", node.console), {})
    assert capsys.readouterr().out.startswith("['SIM")
