"""`scintra fetch` against archives that truncate answers, ignore keys, or report false success."""

import json
from contextlib import contextmanager
from fnmatch import fnmatchcase

import pytest
from pydicom import uid
from pynetdicom import AE, evt
from pynetdicom import sop_class as classes

from scintra.phantoms.datasets import ct_object
from tests.support.dcmtk import background, storescu
from tests.support.node import RunningNode, peer
from tests.support.objects import changed, item, read_all, save, scan
from tests.support.orthanc import orthanc
from tests.support.peers import no_delay
from tests.support.tools import free_port, program, scintra_in_process

WEEK = ("--since", "2026-01-05", "--until", "2026-01-11")


def study(number, **keys):
    return {
        "StudyInstanceUID": f"1.2.{number + 1}",
        "PatientID": str(number),
        "StudyDate": "20260105",
        "StudyTime": "080000",
        "StudyDescription": "Bone",
        "ModalitiesInStudy": "NM",
        "Modality": "NM",
    } | keys


def matches(keyword, asked, value):
    if keyword in ("StudyDate", "StudyTime") and "-" in asked:
        low, high = asked.split("-")
        return bool(value) and low <= value <= (high or "9")
    return fnmatchcase(value, asked.replace("[", "[[]"))


@contextmanager
def archive(studies, most=None, ignores=(), last_status=0, get=None):
    """It answers at most `most` matches. A C-MOVE sends nothing, and ends in a bare Success."""

    def find(event):
        asked = {e.keyword: str(e.value or "") for e in event.identifier}
        keys = {k: v for k, v in asked.items() if v and k not in ("QueryRetrieveLevel", *ignores)}
        found = [s for s in studies if all(matches(k, v, s.get(k, "")) for k, v in keys.items())]
        for match in found[:most]:
            yield 0xFF00, item(**{k: v for k, v in match.items() if k in asked})
        if len(found[:most]) < len(found):
            yield last_status, None

    def report_success(event):
        def serve(request, context_id, stock=event.assoc._serve_request):
            if request.msg_type != "C-MOVE":
                return stock(request, context_id)
            response = type(request)()
            response.MessageIDBeingRespondedTo, response.Status = request.MessageID, 0
            return event.assoc.dimse.send_msg(response, context_id)

        event.assoc._serve_request = serve

    entity, port = AE("PACS"), free_port()
    for service in ("Find", "Move", "Get"):
        entity.add_supported_context(
            getattr(classes, f"StudyRootQueryRetrieveInformationModel{service}")
        )
    for stored in (uid.NuclearMedicineImageStorage, uid.PositronEmissionTomographyImageStorage):
        entity.add_supported_context(stored, uid.RLELossless, scu_role=True, scp_role=True)
    handlers = [(evt.EVT_C_FIND, find), (evt.EVT_CONN_OPEN, no_delay)]
    handlers += [(evt.EVT_ACCEPTED, report_success), *[(evt.EVT_C_GET, get)] * bool(get)]
    entity.start_server(("127.0.0.1", port), block=False, evt_handlers=handlers)
    try:
        yield port
    finally:
        entity.shutdown()


def site(folder, port):
    peers = {"pacs": peer("PACS", port), "out": {"folder": "out"}}
    return RunningNode(folder, peers=peers, rules=[{"name": "all", "send_original_to": ["out"]}])


def dry_run(folder, port, *options):
    config = site(folder, port).config
    return scintra_in_process("fetch", "pacs", "--rule", "all", "-c", config, "--dry-run", *options)


def listed(folder, port, *options):
    done = dry_run(folder, port, "--json", *options)
    return done.returncode, sorted(s["patient_id"] for s in json.loads(done.stdout)["studies"])


def fetch(node, *options):
    done = node.command("fetch", "pacs", "--rule", "all", "--json", *options)
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("differ_in", "last_status"),
    [("StudyDate", 0), ("StudyTime", 0), ("PatientID", 0), ("StudyTime", 0xA700)],
)
def test_every_study_is_found_though_the_archive_stops_at_ten(tmp_path, differ_in, last_status):
    values = {
        "StudyDate": lambda n: f"202601{5 + n % 7:02}",
        "StudyTime": lambda n: f"{8 + n:02}3000",
        "PatientID": str,
    }[differ_in]
    studies = [study(n, **{differ_in: values(n)}) for n in range(14)]
    with archive(studies, most=10, last_status=last_status) as port:
        assert listed(tmp_path, port, *WEEK) == (0, sorted(map(str, range(14))))


def test_a_limit_that_no_narrower_query_gets_past_is_an_error(tmp_path):
    with archive(list(map(study, range(14))), 10, ignores=["StudyTime", "PatientID"]) as port:
        done = dry_run(tmp_path, port, *WEEK)
    assert done.returncode == 1
    assert "seems to stop at 10 answers" in done.stdout


@pytest.mark.parametrize("days", [WEEK, ()])
def test_studies_without_a_description_are_counted(tmp_path, days):
    descriptions = ["WB BONE", "", "Renal", ""]
    with archive([study(n, StudyDescription=d) for n, d in enumerate(descriptions)]) as port:
        done = dry_run(tmp_path, port, "--description", "bone", *days)
    assert "Found 1 study" in done.stdout
    assert "Skipped 2 studies with no description" in done.stdout


def test_two_patients_under_one_study_uid_are_both_listed(tmp_path):
    with archive([study(n, StudyInstanceUID="1.2.1") for n in range(2)]) as port:
        assert listed(tmp_path, port, *WEEK) == (0, ["0", "1"])


def test_only_the_wanted_patient_is_pulled_from_a_shared_study_uid(tmp_path):
    anna, bert = scan(1), scan(2, StudyInstanceUID=scan(1).StudyInstanceUID)
    with orthanc(
        tmp_path / "pacs", DicomModalities={"n": ["SCINTRA", "127.0.0.1", free_port()]}
    ) as pacs:
        for dataset in (anna, bert):
            pacs.call("/instances", save(dataset, tmp_path / "scan.dcm").read_bytes())
        status, _ = fetch(site(tmp_path, pacs.port), "--patient-id", anna.PatientID)
    assert (status, [d.PatientID for d in read_all(tmp_path / "out")]) == (0, [anna.PatientID])


def test_studies_without_nm_are_left_on_dcmqrscp(tmp_path):
    port, settings = free_port(), tmp_path / "dcmqrscp.cfg"
    settings.write_text(
        f"NetworkTCPPort = {port}\nMaxPDUSize = 16384\nMaxAssociations = 4\n"
        "HostTable BEGIN\nHostTable END\nVendorTable BEGIN\nVendorTable END\n"
        f"AETable BEGIN\nPACS {tmp_path} RW (10, 100mb) ANY\nAETable END\n"
    )
    datasets = [changed(d, StudyDate="20260105") for d in (scan(1), ct_object(1, 2))]
    files = [save(dataset, tmp_path / f"{n}.dcm") for n, dataset in enumerate(datasets)]
    with background([program("dcmqrscp"), "-c", settings], port):
        assert storescu(port, *files, called="PACS").returncode == 0
        assert listed(tmp_path, port, *WEEK) == (0, [datasets[0].PatientID])


def test_a_move_that_reports_success_and_sends_nothing_is_not_recorded_as_fetched(tmp_path):
    with archive([study(0)]) as port:
        node = site(tmp_path, port)
        status, report = fetch(node, *WEEK, "--via", "move")
    assert (status, report["fetched"]) == (1, 0)
    assert "0 objects came" in report["failed"][0]["reason"]
    assert node.column("study_uid FROM fetches") == []


def test_rle_scans_come_from_an_archive_that_will_not_transcode(tmp_path):
    stored = [scan(n, StudyInstanceUID="1.2.1", PatientID="0") for n in range(2)]
    stored[1].SOPClassUID = uid.PositronEmissionTomographyImageStorage
    for dataset in stored:
        dataset.compress(uid.RLELossless)

    def get(event):
        yield len(stored)
        yield from ((0xFF00, dataset) for dataset in stored)

    with archive([study(0)], get=get) as port:
        status, report = fetch(site(tmp_path, port), *WEEK)
    assert (status, report["fetched"], len(read_all(tmp_path / "out"))) == (0, 1, 2)
