import json

import pytest

from scintra.phantoms.datasets import ct_object
from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import as_bytes, changed, halved, read_all, scan
from tests.support.orthanc import orthanc
from tests.support.tools import free_port

STUDIES = {
    1: ("20260105", "Bone scan"),
    2: ("20260120", "WB BONE"),
    3: ("20260121", "Renal"),
    4: ("20260301", "Bone scan"),
}
JANUARY = ("--since", "2026-01-01", "--until", "31 Jan 2026", "--description", "bone")


def study(number):
    return scan(number, StudyDate=STUDIES[number][0], StudyDescription=STUDIES[number][1])


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    node_port = free_port()
    known = {"node": ["SCINTRA", "127.0.0.1", node_port]}
    with orthanc(tmp_path_factory.mktemp("pacs"), DicomModalities=known) as pacs:
        ct = changed(ct_object(1, 1), StudyDescription="Bone scan")
        only_ct = changed(ct_object(1, 5), StudyDescription="Bone CT")
        for dataset in (*map(study, STUDIES), ct, only_ct, halved(study(1))):
            pacs.call("/instances", as_bytes(dataset))
        yield pacs, node_port


@pytest.fixture
def site(archive, tmp_path):
    pacs, port = archive
    rules = [HALF | {"send_to": ["out"]}, {"name": "everything", "send_original_to": ["other"]}]
    peers = {
        "pacs": peer("PACS", pacs.port),
        "out": {"folder": "out"},
        "other": {"folder": "other"},
    }
    return RunningNode(tmp_path, node={"port": port}, peers=peers, rules=rules)


def fetch(site, *options):
    done = site.command("fetch", "pacs", "--rule", "half", "--json", *options)
    return done.returncode, json.loads(done.stdout)


def test_a_dry_run_lists_nm_studies_and_pulls_nothing(site):
    status, report = fetch(site, *JANUARY, "--dry-run")
    assert (status, [s["description"] for s in report["studies"]]) == (0, ["Bone scan", "WB BONE"])
    assert not site.data.exists()


@pytest.mark.parametrize("via", ["get", "move"])
@pytest.mark.parametrize("node_runs", [False, True])
def test_studies_go_through_the_named_rule_alone(site, via, node_runs):
    if node_runs:
        with site:
            status, report = fetch(site, *JANUARY, "--via", via)
            site.wait_until_idle()
    else:
        status, report = fetch(site, *JANUARY, "--via", via)
    assert (status, report["fetched"]) == (0, 2)
    arrived = read_all(site.folder / "out")
    assert sorted(dataset.Modality for dataset in arrived) == ["CT", "NM", "NM"]
    assert halved(study(2)).SOPInstanceUID in {dataset.SOPInstanceUID for dataset in arrived}
    assert not list((site.folder / "other").rglob("*.dcm"))


def test_it_resumes_with_what_failed_and_says_what_it_did_not_find(site):
    (site.folder / "list.csv").write_text("MRN;Accession\nPHANTOM0001;\n;A000003\nNOBODY;\n")
    assert fetch(site, "--patient-id", "PHANTOM0001")[1]["fetched"] == 1
    site.settings["node"]["min_free_mb"] = 10**9
    site.write_config()
    status, report = fetch(site, "--list", site.folder / "list.csv")
    assert (status, [s["accession"] for s in report["failed"]]) == (1, ["A000003"])
    del site.settings["node"]["min_free_mb"]
    site.write_config()
    done = site.command("fetch", "pacs", "--rule", "half", "--list", site.folder / "list.csv")
    assert done.returncode == 1
    assert "Found 2 studies, and fetched 1; 1 had been fetched before." in done.stdout
    assert "list.csv:4: patient id NOBODY" in done.stdout
    assert site.states() == ["done"] * 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("pacs", "--rule", "half"), "say which studies"),
        (("pacs", "--rule", "halve", *JANUARY), "did you mean 'half'"),
        (("out", "--rule", "half", *JANUARY), "no peer with a port"),
    ],
)
def test_wrong_usage_exits_with_2(site, arguments, cause):
    done = site.command("fetch", *arguments)
    assert done.returncode == 2
    assert cause in done.stderr
