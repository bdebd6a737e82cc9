import os
import signal
import sys
import threading
import time
from contextlib import closing
from functools import partial
from multiprocessing import active_children

import pytest

from scintra import limits
from scintra.dicom.io.pixels import decode_pixels
from scintra.dicom.io.reading import read_file
from scintra.errors import WorkerDiedError, WorkerFaultError
from scintra.system.occasional_worker import OccasionalWorker
from scintra.system.shortages import is_shortage
from scintra.system.worker import Worker, start_early
from tests.support import odd_files


@pytest.fixture
def worker():
    running = Worker()
    yield running
    running.close()


def test_a_crash_ends_only_its_own_job(worker):
    with pytest.raises(WorkerDiedError, match="Abort"):
        worker.call(os.abort)
    assert worker.call(abs, -1) == 1


def test_a_crash_in_a_batch_ends_only_its_own_job(worker):
    jobs = [partial(abs, -1), os.abort, partial(os.stat, ""), partial(abs, -4)]
    first, crash, error, last = worker.call_each(jobs)
    assert (first, type(crash), type(error), last) == (1, WorkerDiedError, FileNotFoundError, 4)


def test_a_worker_that_died_before_its_first_job_is_not_given_one(worker):
    others = set(active_children())
    start_early("os")
    (early,) = set(active_children()) - others
    early.kill()
    early.join()
    assert worker.call(abs, -1) == 1


def test_answers_that_were_not_read_do_not_reach_the_next_caller(worker):
    outcomes = worker.call_each([partial(abs, -1), partial(abs, -2)])
    assert next(outcomes) == 1
    outcomes.close()
    assert worker.call(abs, -3) == 3


class BreaksWhenUnpickled:
    def __reduce__(self):
        return int, ("not a number",)


def test_an_answer_that_cannot_be_read_fails_its_own_job_and_shifts_no_other(worker):
    first, broken, last = worker.call_each(
        [partial(abs, -1), BreaksWhenUnpickled, partial(abs, -3)]
    )
    assert (first, type(broken), last) == (1, ValueError, 3)
    assert worker.call(abs, -4) == 4


def test_a_job_that_hangs_is_ended(worker, monkeypatch):
    monkeypatch.setattr(limits, "JOB_SECONDS", 0.2)
    with pytest.raises(WorkerDiedError, match="still not done"):
        worker.call(signal.pause)
    monkeypatch.undo()
    assert worker.call(abs, -1) == 1


def test_a_job_that_hangs_does_not_hold_up_its_batch(worker, monkeypatch):
    worker.call(abs, -1)  # its start is not part of the time
    monkeypatch.setattr(limits, "JOB_SECONDS_WHILE_OTHERS_WAIT", 0.1)
    hung, last = worker.call_each([signal.pause, partial(time.sleep, 0.2)])
    assert (str(hung), last) == ("it was still not done after 0.1 s", None)


def test_an_unexpected_error_says_what_is_safe_and_what_to_do_but_quotes_no_data(worker):
    with pytest.raises(
        WorkerFaultError, match=r"internal error.* unchanged.* report .*ValueError at worker"
    ) as caught:
        worker.call(int, "Secret^Name")
    assert "Secret" not in str(caught.value)


def decode_and_print(path):
    print("from Python", file=sys.stderr, flush=True)
    return decode_pixels(read_file(path))[0].any()


def test_a_codec_prints_nothing_into_the_log_but_python_still_can(worker, tmp_path, capfd):
    path, _ = odd_files.twelve_bit_jpeg(tmp_path)
    assert worker.call(decode_and_print, path)
    assert capfd.readouterr().err == "from Python\n"


def no_thread(*_):
    raise RuntimeError("can't start new thread")


def test_a_job_that_can_start_no_thread_has_met_a_shortage(worker):
    with pytest.raises(OSError, match="no processes or threads") as caught:
        worker.call(exec, """raise RuntimeError("can't start new thread")""")
    assert is_shortage(caught.value)


def test_a_process_that_can_start_no_thread_has_met_a_shortage(tmp_path, monkeypatch):
    refuse = """def refuse(_): raise RuntimeError("can't start new thread")"""
    (tmp_path / "sitecustomize.py").write_text(
        f"import threading\n{refuse}\nthreading.Thread.start = refuse"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with closing(Worker()) as worker, pytest.raises(BlockingIOError):
        worker.call(abs, -1)


def test_an_occasional_job_keeps_its_result_if_no_thread_can_start(monkeypatch):
    monkeypatch.setattr(threading.Timer, "start", no_thread)
    with closing(OccasionalWorker()) as occasional, occasional.reserved() as worker:
        result = worker.call(abs, -1)
    assert result == 1
