import base64
import json
import signal
from xml.etree.ElementTree import fromstring

import pytest

from tests.support.certificates import Authority
from tests.support.dcmtk import background, query, storescu
from tests.support.node import RunningNode, peer
from tests.support.objects import halved, scan
from tests.support.peers import send
from tests.support.tools import free_port, program, wait_for

RSYSLOG = """
global(workDirectory="{folder}" maxMessageSize="32k" defaultNetstreamDriverCAFile="{ca}"
       defaultNetstreamDriverKeyFile="{key}" defaultNetstreamDriverCertFile="{certificate}")
module(load="imtcp" streamDriver.name="gtls" streamDriver.mode="1"
       streamDriver.authMode="x509/certvalid")
template(name="parts" type="string" string="%pri% %app-name% %msgid% %msg%\\n")
ruleset(name="keep") {{ action(type="omfile" file="{folder}/received" template="parts") }}
input(type="imtcp" address="127.0.0.1" port="{port}" ruleset="keep")
"""


def rsyslog(folder, port, issuer, trusting):
    key, certificate = issuer.issue("repository")
    settings = RSYSLOG.format(
        folder=folder, port=port, ca=trusting.path, key=key, certificate=certificate
    )
    (folder / "rsyslog.conf").write_text(settings)
    return background(
        [program("rsyslogd"), "-n", "-f", folder / "rsyslog.conf", "-i", folder / "pid"], port
    )


def received(folder):
    """Each message, by its record's number."""
    file, messages = folder / "received", {}
    for line in file.read_text().split("\n")[:-1] if file.exists() else ():
        head, _, body = line.partition("\ufeff")
        assert head == "85 scintra DICOM+RFC3881 "
        message = fromstring(body)
        record = json.loads(message.findtext(".//EventOutcomeDescription"))["record"]
        messages[int(record.split(":")[0])] = message
    return messages


def test_every_record_reaches_rsyslog_through_outages_and_delays_no_image(tmp_path, pacs):
    authority, port, name = Authority(tmp_path / "ca"), free_port(), "Ünal^<b>&\n"
    node = RunningNode(
        tmp_path / "node",
        pacs[0],
        peers={"station": peer("VIEW", may=["query", "retrieve"])},
        tls=authority.section(),
        audit_repository={"host": "127.0.0.1", "port": port},
    ).start()
    send(node.port, scan(PatientName=name))
    node.wait_until_idle()
    assert node.status()["audit_records_unsent"] == 5
    node.stop(signal.SIGKILL)
    with node:
        with rsyslog(tmp_path, port, authority, Authority(tmp_path / "other")):  # it rejects us
            node.stop()
            warnings = len(node.logged("the audit repository is held up"))
            node.start()
            wait_for(lambda: len(node.logged("the audit repository is held up")) > warnings)
        assert received(tmp_path) == {}
        with rsyslog(tmp_path, port, authority, authority):
            storescu(node.port, node.files()[0], calling="STRANGER")
            query("findscu", node.port, PatientID="PHANTOM*")
            query(
                "getscu",
                node.port,
                "-od",
                tmp_path,
                StudyInstanceUID=halved(scan()).StudyInstanceUID,
            )
            wait_for(lambda: node.audit("--event", "retrieved"))
            numbers = set(node.column("number FROM audit"))
            wait_for(lambda: set(received(tmp_path)) == numbers)
    by_event = {
        m.find(".//EventID").get("csd-code"): m for _, m in sorted(received(tmp_path).items())
    }
    assert {"110100", "110102", "110103", "110104", "110112", "110113"} <= by_event.keys()
    study, patient = by_event["110104"].findall("ParticipantObjectIdentification")
    assert study.get("ParticipantObjectID") == halved(scan()).StudyInstanceUID
    assert patient.get("ParticipantObjectID") == "PHANTOM0000"
    assert patient.findtext("ParticipantObjectName").startswith("Ünal^<b>&")
    assert b"PHANTOM*" in base64.b64decode(by_event["110112"].findtext(".//ParticipantObjectQuery"))


@pytest.mark.long
def test_check_tries_the_repository_and_sends_it_nothing(tmp_path):
    authority, port = Authority(tmp_path / "ca"), free_port()
    repository = {"host": "127.0.0.1", "port": port}
    node = RunningNode(
        tmp_path / "node",
        peers={"pacs": {"folder": "."}},
        tls=authority.section(),
        audit_repository=repository,
    )
    done = node.command("check", "--echo")
    assert (done.returncode, "the audit repository: can't connect" in done.stdout) == (1, True)
    with rsyslog(tmp_path, port, authority, authority):
        assert node.command("check", "--echo").returncode == 0
    with rsyslog(tmp_path, port, authority, Authority(tmp_path / "other")):
        assert node.command("check", "--echo").returncode == 1
    assert received(tmp_path) == {}
