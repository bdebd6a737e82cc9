import json
import sys

import pytest
from matplotlib.image import imread

from tests.support.node import RunningNode, peer
from tests.support.objects import read_all, save, scan
from tests.support.tools import ROOT, free_port, run, scintra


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
