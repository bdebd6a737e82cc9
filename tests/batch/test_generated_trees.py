"""For any file names, modes, workers and runs, each result matches its source and none is lost."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from pydicom import dcmread

from scintra.batch.output import remove_partial_files
from scintra.batch.planning import planned
from scintra.batch.run import run_batch
from scintra.batch.tasks import list_tasks
from scintra.config.recipe import Recipe
from tests.support.objects import as_bytes, result_files, scan

NAMES = (
    *("IM0001", "im0001", "IM0001.dcm", "IM0001_sim50"),
    *(start + "x" * 60 for start in "abc"),
    *("y" * 254 + end for end in "12"),
)
paths = st.tuples(st.sampled_from(["", "DICOM"]), st.sampled_from(NAMES))
files = st.tuples(st.integers(0, 6), st.sampled_from([0o600, 0o640, 0o644, 0o444]))
discs = st.tuples(st.dictionaries(paths, files, min_size=3), st.sampled_from([0o700, 0o755]))
runs = st.tuples(st.integers(0, 2), st.sampled_from(["SIM", "LOW"]), st.integers(1, 4))
rounds = st.lists(st.lists(runs, min_size=1, max_size=3), min_size=1, max_size=3)


@cache
def content(number):
    """Two scans of each of three patients, and a file that is not DICOM."""
    return b"notes" if number == 6 else as_bytes(scan(number, PatientID=f"P{number // 2}"))


@cache
def right_result(number, label):
    if number == 6:
        return content(number)
    (data,) = result_files(content(number), label=label)
    assert dcmread(BytesIO(data)).PatientID == f"P{number // 2}"
    return data


def state(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mode & 0o777) for path in found}


@contextmanager
def writes_that_overlap():
    """Pause each writer briefly during its write, until a second writer reaches the same point."""
    meeting = threading.Barrier(2)

    def meet(_descriptor):
        try:
            meeting.wait(0.005)
        except threading.BrokenBarrierError:
            meeting.reset()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", meet)
        yield


def reduce(source, out, label, jobs):
    recipe = Recipe(thin={"fractions": [0.5]}, label=label)
    tasks = planned(list_tasks(source, out), recipe)
    reports = list(run_batch(tasks, recipe, jobs))
    remove_partial_files(tasks, reports)
    assert [report.file for report in reports] == [task.name for task in tasks]
    return [(source / report.file, label, report) for report in reports]


@settings(
    max_examples=25,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(st.lists(discs, min_size=3, max_size=3), rounds)
def test_each_output_comes_from_its_own_source_and_none_is_lost(
    on_threads, tmp_path_factory, discs, rounds
):
    root = tmp_path_factory.mktemp("trees")
    sources, out = {}, root / "out"
    for index, (tree, folder_mode) in enumerate(discs):
        for (folder, name), (number, mode) in tree.items():
            path = root / "in" / str(index) / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content(number))
            path.chmod(mode)
            sources[path] = number, mode if folder_mode == 0o755 else mode & 0o700
        (root / "in" / str(index)).chmod(folder_mode)
    inputs, owners, before = state(root / "in"), {}, {}

    for at_once in rounds:
        with writes_that_overlap(), ThreadPoolExecutor(len(at_once)) as commands:
            started = [
                commands.submit(reduce, root / "in" / str(disc), out, label, jobs)
                for disc, label, jobs in at_once
            ]
            reported = [entry for command in started for entry in command.result()]
        after, labels, replaced = state(out), {}, set()
        for source, label, report in reported:
            number, mode = sources[source]
            assert bool(report.results) == (report.outcome != "failed")
            for result in report.results:
                path = Path(result.path)
                assert owners.setdefault(path, number) == number, "two sources have one output"
                labels.setdefault(path, set()).add(label)
                replaced |= {path} if result.replaced else set()
                if len(at_once) == 1:  # else an equal scan on another disc may have come last
                    assert after[path][1] & 0o077 & ~mode == 0, "wider access than its source"
        for source, _, report in reported:
            if report.outcome == "failed":
                taken = [n for path, n in owners.items() if f"{path} exists" in report.reason]
                assert taken, f"it failed though its name was free: {report.reason}"
                assert taken != [sources[source][0]], "it failed on its own earlier result"
        assert after.keys() == owners.keys(), "an output is lost, or there is litter"
        for path, (data, _) in after.items():
            if path in labels:
                assert data in [right_result(owners[path], label) for label in labels[path]]
            if path in before and path not in replaced:
                assert data == before[path][0], "replaced silently"
        before = after
    assert state(root / "in") == inputs
