import socket
import ssl
from datetime import datetime

import pytest

from tests.support.certificates import Authority
from tests.support.dcmtk import query, storescp, storescu
from tests.support.node import RunningNode, peer
from tests.support.objects import halved, read_all, save, scan
from tests.support.tools import free_port, wait_for


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="module")
def secured(authority, tmp_path_factory):
    port, pacs_port = free_port(), free_port()
    peers = {
        "camera": peer("CAM1", tls=True),
        "station": peer("VIEW", may=["query"], tls=True),
        "pacs": peer("PACS", pacs_port, tls=True),
    }
    tls = authority.section(port=port, require_client_certificate=True)
    with RunningNode(tmp_path_factory.mktemp("node"), pacs_port, peers=peers, tls=tls) as node:
        node.tls_port = port
        yield node


def credentials(authority, trusting=None, **options):
    return "+tls", *authority.issue("peer", **options), "+cf", (trusting or authority).path


def test_dcmtk_stores_finds_and_receives_over_tls(secured, authority, tmp_path):
    options, source = credentials(authority), scan(kind="TOMO")
    with (
        socket.create_connection(("127.0.0.1", secured.tls_port)),
        # A forked child would hold the port for as long as the node's association lingers.
        storescp(secured.pacs_port, tmp_path / "pacs", *options, fork=False),
    ):
        assert storescu(secured.tls_port, *options, save(source, tmp_path / "scan")).returncode == 0
        secured.wait_until_idle()
    assert read_all(tmp_path / "pacs") == [halved(source)]
    assert "PHANTOM0000" in query("findscu", secured.tls_port, *options, PatientID="").stderr


def last_refusal(node, word):
    return wait_for(
        lambda: [
            r
            for r in node.audit("--event", "association-refused")[-1:]
            if word in r["details"]["reason"]
        ]
    )


def test_callers_without_a_good_certificate_are_refused_and_audited(secured, authority, tmp_path):
    file = save(scan(), tmp_path / "scan")
    for port, options, word in (
        (secured.port, (), "must call over TLS"),
        (secured.tls_port, (), "both ends use TLS"),
        (secured.tls_port, ("+tla", "+cf", authority.path), "did not return a certificate"),
        (
            secured.tls_port,
            credentials(Authority(tmp_path / "other"), authority),
            "certificate was not accepted",
        ),
    ):
        assert storescu(port, *options, file).returncode != 0
        assert last_refusal(secured, word)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tls_older_than_1_2_is_refused(secured, authority):
    old = ssl.create_default_context(cafile=authority.path)
    old.set_ciphers("ALL:@SECLEVEL=0")
    old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_1
    with (
        socket.create_connection(("127.0.0.1", secured.tls_port)) as plain,
        pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"),
    ):
        old.wrap_socket(plain, server_hostname="127.0.0.1")


@pytest.mark.parametrize("fault", ["expired", "mismatch", "issuer", "our certificate"])
def test_a_destinations_certificate_fault_is_named(secured, authority, fault, tmp_path):
    past = {"not_before": datetime(2020, 1, 1), "not_after": datetime(2021, 1, 1)}
    options = {
        "expired": lambda: credentials(authority, **past),
        "mismatch": lambda: credentials(authority, host="elsewhere.example"),
        "issuer": lambda: credentials(Authority(tmp_path / "other"), authority),
        "our certificate": lambda: credentials(authority, Authority(tmp_path / "other")),
    }[fault]()
    with storescp(secured.pacs_port, tmp_path / "pacs", *options):
        printed = secured.command("check", "--echo").stdout
    assert "certificate" in printed
    assert fault in printed


def test_a_plain_call_to_a_port_that_uses_tls_names_the_cause(authority, tmp_path):
    node = RunningNode(tmp_path / "node")
    with storescp(node.pacs_port, tmp_path / "pacs", *credentials(authority)):
        assert "its entry needs `tls: true`" in node.command("check", "--echo").stdout


def test_a_key_that_is_not_the_certificates_stops_the_start(authority, tmp_path):
    tls = authority.section() | {"key": authority.issue("another")[0]}
    for command in ("check", "serve"):
        done = RunningNode(tmp_path, tls=tls).command(command)
        assert done.returncode == 2
        assert "node.pem does not belong to tls.key" in done.stderr
