import json
import socket
import sys

import pytest
from matplotlib.image import imread

from tests.support.node import RunningNode, peer
from tests.support.objects import read_all, save, scan
from tests.support.tools import ROOT, free_port, run, scintra


@pytest.mark.long
def test_the_demo_leaves_its_files_and_a_picture_and_can_be_run_again(tmp_path):
    for _ in range(2):
        done = scintra("demo", cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
    folder = tmp_path / "scintra-demo"
    assert len({r.ImageType[2] for r in read_all(folder / "pacs") if r.Modality == "NM"}) == 6
    assert imread(folder / "comparison.png").std() > 0.05
    assert "was refused" in done.stdout


def test_the_demo_does_not_change_a_folder_that_holds_other_files(tmp_path):
    save(scan(), tmp_path / "scintra-demo" / "camera" / "mine")
    assert scintra("demo", cwd=tmp_path).returncode == 2
    assert len(read_all(tmp_path)) == 1


def test_init_writes_a_valid_config_and_never_replaces_one(tmp_path):
    assert scintra("init", cwd=tmp_path, cold=True).returncode == 0
    assert "SCINTRA, HALF" in scintra("check", cwd=tmp_path).stdout
    assert scintra("init", cwd=tmp_path).returncode == 2


@pytest.mark.parametrize("command", ["check", "serve", "status", "audit", "retry"])
def test_a_wrong_config_exits_with_2(tmp_path, command):
    (tmp_path / "scintra.yaml").write_text("node:\n  prot: 1\n")
    done = scintra(command, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "scintra.yaml:2: node.prot: unknown key; did you mean 'port'?" in done.stderr


def test_check_echoes_each_peer_that_has_a_port(tmp_path, pacs):
    assert RunningNode(tmp_path, pacs[0]).command("check", "--echo").returncode == 0
    done = RunningNode(tmp_path, pacs[0], peers={"off": peer("OFF", free_port())}).command(
        "check", "--echo"
    )
    assert done.returncode == 1
    assert "pacs: answered" in done.stdout
    assert "off: can't connect" in done.stdout


def test_check_tries_each_folder_and_makes_none(tmp_path):
    (tmp_path / "mnt").mkdir()
    (tmp_path / "file").touch()
    folders = {"new": "a/b", "unmounted": "mnt/physics", "blocked": "file/physics"}
    peers = {name: {"folder": folder} for name, folder in folders.items()}
    done = RunningNode(tmp_path, peers=peers | {"pacs": {"folder": "."}}).command("check", "--echo")
    assert done.returncode == 1
    assert f"new: files can be written to {tmp_path}/a/b" in done.stdout
    assert f"unmounted: {tmp_path}/mnt/physics is not there" in done.stdout
    assert f"blocked: can't write to {tmp_path}/file/physics" in done.stdout
    assert {path.name for path in tmp_path.rglob("*")} == {"mnt", "file", "scintra.yaml"}


@pytest.mark.parametrize(("host", "is_shut_out"), [("127.0.0.1", True), ("0.0.0.0", False)])
def test_check_names_the_callers_that_cannot_reach_the_node(tmp_path, host, is_shut_out):
    peers = {"far": peer("FAR", host="192.0.2.21"), "sink": peer("S", 104, (), host="192.0.2.9")}
    done = RunningNode(tmp_path, node={"host": host}, peers=peers).command("check")
    assert (done.returncode, "so far can't call" in done.stdout) == (0, is_shut_out)


def test_a_backup_is_not_made_where_it_would_be_lost(node, tmp_path):
    for folder, cause in ((node.data / "b", "in the data folder"), (r"\\server\b", "mount the")):
        done = node.command("backup", folder, cwd=tmp_path)
        assert (done.returncode, cause in done.stderr) == (2, True)
    assert not (node.data / "b").exists()


def test_the_record_of_a_backup_names_the_machine(node, tmp_path):
    assert node.command("backup", tmp_path / "b").returncode == 0
    assert node.audit("--event", "copied")[-1]["details"]["address"] == socket.gethostname()


def test_an_unknown_event_gets_the_list_of_events(node):
    done = node.command("audit", "--event", "deleted")
    assert (done.returncode, "expired" in done.stderr, "purged" in done.stderr) == (2, True, True)


def test_explain_shows_what_matches_what_fails_and_what_would_be_made(tmp_path):
    ae_titles = ("--called-ae", "SIM50", "--calling-ae", "PACS")
    arguments = (
        save(scan(), tmp_path / "scan"),
        "-c",
        ROOT / "config" / "pacs-routing.yaml",
        *ae_titles,
    )
    assert "called_ae is 'SIM50', but the rule wants SIM75" in scintra("explain", *arguments).stdout
    rules = json.loads(scintra("explain", *arguments, "--json").stdout)["rules"]
    assert [rule["matches"] for rule in rules] == [False, True, False]
    assert rules[1]["makes"][0].startswith("SIM 50% (")
    assert "would refuse the association" in scintra("explain", *arguments[:-1], "WHO").stdout


def test_the_audit_trail_can_be_searched_by_time(node):
    assert node.audit("--since", "2020-01-01", "--until", "2999-01-01T00:00")
    assert node.audit("--until", "2020-01-01") == []
    assert node.command("audit", "--since", "01/02/2026").returncode == 2


def test_help_loads_no_heavy_library():
    loaded = run(
        sys.executable, "-c", "import sys, scintra.cli; print(*sys.modules)"
    ).stdout.split()
    assert "typer" in loaded
    assert not {"numpy", "numba", "pydicom", "sqlalchemy", "pydantic"} & set(loaded)
