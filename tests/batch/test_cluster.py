import os

import pytest
from distributed import LocalCluster

from tests.support.objects import save, scan
from tests.support.tools import scintra


@pytest.mark.long
def test_a_dask_cluster_gives_the_same_files_and_report_as_a_plain_run(tmp_path):
    for n in range(6):
        save(scan(n), tmp_path / "in" / str(n % 2) / f"{n}.dcm")
    save(scan(7, CorrectedImage="DECY"), tmp_path / "in" / "corrected.dcm")
    (tmp_path / "in" / "notes.txt").write_text("not DICOM")

    env = dict(os.environ)  # before Dask sets PYTHONHASHSEED, which makes each start a cold one

    def reduce(out, *options):
        fractions = ("-f", 0.5, "-f", 0.25)
        done = scintra("reduce", "in", out, *fractions, *options, cwd=tmp_path, env=env)
        files = (path for path in (tmp_path / out).rglob("*") if path.is_file())
        made = {path.relative_to(tmp_path / out): path.read_bytes() for path in files}
        return done.returncode, done.stdout.replace(out, "OUT"), made

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with LocalCluster(n_workers=2, **options) as cluster:
        spread = reduce("spread", "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 8
    assert spread == reduce("plain")
    assert (spread[0], len(spread[2])) == (1, 13)
