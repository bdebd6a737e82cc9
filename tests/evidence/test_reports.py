import csv
import json
import platform
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from scintra.phantoms.datasets import ct_object
from tests.support.objects import halved, save, scan, with_pixels
from tests.support.tools import real_files, scintra

NAME = "Secret<b>^Sam"


def test_validate_passes_and_writes_its_report(tmp_path):
    done = scintra("validate", cwd=tmp_path)
    assert (done.returncode, "PASS" in done.stdout) == (0, True)
    page = (tmp_path / "scintra-reports" / "validation.html").read_text()
    assert all(part in page for part in ("Pass.", "data:image/png", "numba"))
    assert f"the computer {platform.node()}" in page
    assert not re.search(r'(src|href)="(?!data:)', page)


@pytest.mark.long
def test_validate_accepts_acquired_floods(tmp_path):
    for name, level in (("full", 8), ("half", 4)):
        flood = np.random.default_rng(level).poisson(level, (128, 128))
        save(with_pixels(scan(Rows=128, Columns=128, CountsAccumulated=""), flood), tmp_path / name)
    found = json.loads(
        scintra("validate", "--full", "full", "--half", "half", "--json", cwd=tmp_path).stdout
    )
    assert (found["passed"], found["floods"], len(found["methods"])) == (True, "acquired", 4)
    page = (tmp_path / "scintra-reports" / "validation.html").read_text()
    assert all(part in page for part in ("<td>half<", "Simulated camera", "2026-01-05"))
    assert "201% of" in scintra("validate", "--full", "half", "--half", "full", cwd=tmp_path).stderr


@pytest.mark.long
def test_a_folder_report_has_a_cohort_summary_and_names_no_patient_unless_asked(tmp_path):
    for n in range(2):
        save(scan(n, PatientName=NAME, SeriesDescription=NAME), tmp_path / "in" / f"Secret {n}")
    save(halved(scan()), tmp_path / "in" / "Secret result")
    save(ct_object(), tmp_path / "in" / "ct")
    options = "evaluate", "in", "-f", "25%", "--lesion-mm", 6, "--json"
    done = scintra(*options, cwd=tmp_path)
    found = json.loads(done.stdout)
    assert (done.returncode, len(found["scans"]), len(found["refused"])) == (1, 2, 1)
    assert {row["figure"] for row in found["cohort"]} == {"roc_area", "gain"}
    written = "".join(path.read_text() for path in (tmp_path / "scintra-reports").iterdir())
    assert not re.search("Secret|PHANTOM0", written + done.stdout)
    scintra(*options, "--identify", cwd=tmp_path)
    assert "Secret&lt;b&gt;" in (tmp_path / "scintra-reports" / "evaluation.html").read_text()


@pytest.mark.long
def test_regions_give_counts_ratios_and_curves(tmp_path):
    renogram = scan(kind="DYNAMIC")
    mask = np.zeros((64, 64), bool)
    mask[20:40, 34:48] = True
    Image.fromarray(mask).save(tmp_path / "mask.png")
    regions = ["-left = Rectangle: 16, 20, 14, 20", "right=mask:mask.png", "air=ellipse:0,0,1,1"]
    options = [f"--region={region}" for region in regions] + [
        "--ratio=-left/right",
        "--replicates=200",
    ]
    save(renogram, tmp_path / "scan")
    done = scintra(
        "evaluate", "scan", "-f", 0.5, "--denoise", "hanning", *options, "--json", cwd=tmp_path
    )
    found, pixels = json.loads(done.stdout), renogram.pixel_array
    left, right = pixels[:, 20:40, 16:30].sum((1, 2)), pixels[:, mask].sum(1)
    plain = {row["region"]: row for row in found["regions"] if row["denoiser"] == "none"}
    assert plain["-left/right"]["full"] == pytest.approx(left.sum() / right.sum())
    assert plain["right"]["sd"] == pytest.approx(np.sqrt(right.sum() / 0.5), rel=0.1)
    with (tmp_path / "scintra-reports" / "evaluation-curves.csv").open(
        encoding="utf-8-sig"
    ) as file:
        rows = [
            r for r in csv.DictReader(file) if (r["region"], r["denoiser"]) == ("'-left", "none")
        ]
    assert [float(row["full"]) for row in rows] == left.tolist()
    assert min(float(row["bias"]) for row in rows) < 0


@pytest.mark.parametrize(
    ("option", "status", "cause"),
    [
        ("--region=a=circle:1,2,3", 2, "NAME=rectangle"),
        ("--region=a=ellipse:1,2,3", 2, "four numbers"),
        ("--region=a=mask:scan", 2, "not a picture"),
        ("--ratio=a/b", 2, "two regions' names"),
        ("--fraction=50", 2, "did you mean 50%"),
        ("--region=a=rectangle:60,60,10,10", 1, "does not fit its 64 x 64"),
        ("--frame=2", 1, "no frame 2"),
    ],
)
def test_a_wrong_option_gets_an_error_that_gives_the_cause(tmp_path, option, status, cause):
    done = scintra("evaluate", save(scan(), tmp_path / "scan"), option, cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (status, True)


@pytest.mark.parametrize("count", [1, pytest.param(None, id="all", marks=pytest.mark.long)])
@pytest.mark.long
def test_every_real_scan_gets_a_report(tmp_path, count):
    files = sorted(real_files("raw"), key=lambda path: path.stat().st_size)[:count]
    (tmp_path / "in").mkdir()
    for file in files:
        shutil.copy(file, tmp_path / "in")
    done = scintra("evaluate", "in", "-f", 0.25, "--json", cwd=tmp_path)
    found = json.loads(done.stdout)
    assert (done.returncode, len(found["scans"])) == (0, len(files))
    for about in found["scans"]:
        areas = [r["roc_area"] for r in found["detectability"] if r["scan"] == about["scan"]]
        assert bool(areas) != ("no_detectability" in about or "no_hot_lesions" in about)
        assert all(0.4 < area <= 1 for area in areas)
