import json
import os
import subprocess
import sys

import pytest
from pydicom import dcmread
from pydicom.fileset import FileSet

from scintra.phantoms.datasets import ct_object
from tests.support.objects import as_bytes, halved, read_all, save, scan, screenshot
from tests.support.tools import run, scintra, wait_for
from tests.support.wire import dataset_bytes


def reduce(source, out, *options):
    done = scintra("reduce", source, out, "--json", *(options or ("--fraction", "0.5")))
    return done.returncode, {entry["file"]: entry for entry in json.loads(done.stdout)["files"]}


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_typical_folder_tree_is_mirrored_and_not_changed(tmp_path):
    root = tmp_path / "in"
    save(scan(1), root / "día 1" / "bone scan.DCM")
    save(scan(2), root / "día 1" / "1.2.840.7")
    (root / "bare").write_bytes(dataset_bytes(as_bytes(scan(3))))
    save(ct_object(), root / "ct" / "1.dcm")
    save(screenshot(), root / "screen.dcm")
    save(scan(4, CorrectedImage="DECY"), root / "corrected.dcm")
    (root / "cut.dcm").write_bytes(as_bytes(scan(5))[:3000])
    (root / "notes.txt").write_text("notes")
    (root / "empty").touch()
    FileSet().write(root)
    before = contents(root)
    (root / "ct" / "loop").symlink_to(root)
    (root / "dangling").symlink_to("nowhere")
    os.mkfifo(root / "pipe")

    status, files = reduce(root, root / "out")

    assert status == 1
    assert {name: entry["outcome"] for name, entry in files.items()} == {
        **dict.fromkeys(("día 1/bone scan.DCM", "día 1/1.2.840.7", "bare"), "reduced"),
        **dict.fromkeys(("ct/1.dcm", "screen.dcm", "notes.txt", "empty"), "copied"),
        **dict.fromkeys(("corrected.dcm", "cut.dcm"), "refused"),
        **dict.fromkeys(("DICOMDIR", "dangling", "pipe"), "skipped"),
    }
    assert "decay" in files["corrected.dcm"]["reason"]
    out = contents(root / "out")
    assert set(out) == {
        *("día 1/bone scan_sim50.DCM", "día 1/1.2.840.7_sim50", "bare_sim50", "ct/1_sim.dcm"),
        *("screen.dcm", "notes.txt", "empty"),
    }
    assert out["screen.dcm"] == before["screen.dcm"]
    assert dcmread(root / "out" / "bare_sim50") == halved(scan(3))
    assert all((root / name).read_bytes() == data for name, data in before.items())
    assert reduce(root, root / "out")[1].keys() == files.keys()


def test_a_users_own_file_is_never_replaced(tmp_path):
    (tmp_path / "in" / "in").mkdir(parents=True)
    (tmp_path / "in" / "notes").write_text("an input")
    (tmp_path / "in" / "in" / "notes").write_text("its mirror image falls on the other")
    status, files = reduce(tmp_path / "in", tmp_path)
    assert (status, files["in/notes"]["outcome"]) == (1, "failed")
    assert (tmp_path / "in" / "notes").read_text() == "an input"


def test_runs_with_other_settings_do_not_replace_each_other(tmp_path):
    source = save(scan(), tmp_path / "scan.dcm")
    for options in (("-f", "0.5", "-f", "25%"), ("-f", "0.5", "--seed", "1", "--same-study")):
        assert reduce(source, tmp_path / "out", *options)[0] == 0
    assert set(contents(tmp_path / "out")) == {
        "scan_sim50.dcm",
        "scan_sim25.dcm",
        "scan_sim50-seed1-same-study.dcm",
    }


@pytest.mark.long
def test_a_killed_run_leaves_whole_files_and_can_be_run_again(tmp_path):
    for number in range(150):
        save(scan(number), tmp_path / "in" / f"{number}.dcm")
    out = tmp_path / "out"
    killed = subprocess.Popen(
        [sys.executable, "-m", "scintra", "reduce", tmp_path / "in", out, "-f", "0.5"]
    )
    wait_for(lambda: any(out.glob("*.dcm")), every=0.001)
    killed.kill()
    killed.wait()
    assert all(dcmread(path).pixel_array.any() for path in out.glob("*.dcm"))
    status, files = reduce(tmp_path / "in", out)
    assert status == 0
    assert any(entry["results"][0]["already_there"] for entry in files.values())
    assert len(read_all(out)) == 150


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("in", "out"), "--fraction"),
        (("in", "out", "-f", "50"), "did you mean 50%"),
        (("in", "out", "-f", "0.5", "--draw", "nest"), "did you mean 'nested'"),
        (("in", "in/../in", "-f", "0.5"), "same folder"),
        (("absent", "out", "-f", "0.5"), "does not exist"),
    ],
)
def test_wrong_usage_exits_with_2_and_writes_nothing(tmp_path, arguments, cause):
    save(scan(), tmp_path / "in" / "scan")
    done = scintra("reduce", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr
    assert list(contents(tmp_path)) == ["in/scan"]


def test_the_summary_lists_refusals_and_keeps_names_as_text(tmp_path):
    save(scan(), tmp_path / "in" / "good")
    save(scan(CorrectedImage="SCAT"), tmp_path / "in" / "[red]\x1b[2J\nbad")
    printed = scintra("reduce", tmp_path / "in", tmp_path / "out", "-f", "0.5").stdout
    assert "refused: [red]\\x1b[2J\\nbad: it was corrected for scatter" in printed
    assert f"{halved(scan()).CountsAccumulated:,}" in printed
    assert "2 files: 1 reduced, 1 refused." in printed


PEAK_MEMORY = """
import sys
from pathlib import Path
from scintra.batch.job import reduce_file
from scintra.batch.tasks import Task
from scintra.config.recipe import Recipe
folder = Path(sys.argv[1])
recipe = Recipe(thin={"fractions": [0.4, 0.3, 0.2, 0.1], "draw": sys.argv[2]})
for name in ("small", "large"):
    report = reduce_file(Task(folder / name, folder / "out", name), recipe)
    assert report.outcome == "reduced"
    print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


@pytest.mark.parametrize(
    "draw", ["nested", *(pytest.param(d, marks=pytest.mark.long) for d in ("independent", "split"))]
)
@pytest.mark.long
def test_memory_stays_within_four_times_the_object(tmp_path, draw):
    large = scan(kind="DYNAMIC", NumberOfFrames=4800)
    large.PixelData *= 80
    size = save(large, tmp_path / "large").stat().st_size
    save(scan(kind="DYNAMIC"), tmp_path / "small")
    before, after = map(int, run(sys.executable, "-c", PEAK_MEMORY, tmp_path, draw).stdout.split())
    assert size < (after - before) * 1024 < 4 * size
