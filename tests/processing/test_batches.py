"""Whatever goes wrong in a batch, each of its objects is released, with its own outcome."""

import errno
import os
import signal
import threading
from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import pytest

from scintra import limits
from scintra.config.model import NodeSettings
from scintra.errors import CatalogError, NoRoomError, OverSizeLimitError, WorkerDiedError
from scintra.processing import failures, same_uid
from scintra.processing.after_commit import AfterCommit
from scintra.processing.attempts import AttemptRunner
from scintra.processing.failures import FailureHandler
from scintra.processing.jobs import DerivedFile, JobResult
from scintra.processing.work_queue import WorkQueue
from scintra.store.catalog import object_rows
from scintra.store.files.local import ObjectFiles
from scintra.store.store import Store
from scintra.system.wakeups import Wakeups
from scintra.system.worker import Worker
from tests.processing.test_scheduling import add_job, ids
from tests.support.tools import wait_for


class WorkerWithNoRoom:
    def call_each(self, jobs, **_):
        return (NoRoomError(1) for _ in jobs)


@pytest.fixture
def store(tmp_path):
    with Store(NodeSettings(data_dir=tmp_path / "data"), create=True) as opened:
        yield opened


@pytest.fixture
def wakeups():
    (made := Wakeups()).work.set()
    yield made
    made.stop()


@pytest.fixture
def queue(store, wakeups):
    return WorkQueue(store, wakeups, workers=1)


def rows(store, numbers):
    return [object_rows.get_object(store, number) for number in numbers]


def test_a_catalog_that_goes_away_while_a_batch_is_chosen_strands_no_object(
    store, wakeups, queue, monkeypatch
):
    jobs = [add_job(store, 1) for _ in range(4)]

    def take(name):
        if name == f"object {jobs[2]}":
            raise CatalogError("the catalog's server is not available")
        return True

    monkeypatch.setattr(store.locks, "take", take)
    assert ids(queue.take_oldest()) == jobs[:2]
    monkeypatch.undo()
    assert ids(queue.take_oldest()) == jobs[2:]


def test_a_plan_that_cannot_be_read_fails_only_its_own_object(store, wakeups, queue):
    jobs = [add_job(store, 1) for _ in range(3)]
    for number, plan in zip(jobs, ("", '{"actions": "of a later release"}', ""), strict=True):
        store.commit(lambda t, n=number, plan=plan: object_rows.change_object(t, n, plan=plan))
    runner = AttemptRunner(None, store, wakeups, queue)
    for _ in range(failures.MAX_ATTEMPTS):
        runner.run(WorkerWithNoRoom(), queue.take_oldest())
        wait_for(lambda: not queue.is_busy)
    assert [row.state for row in rows(store, jobs)] == ["unrouted", "failed", "unrouted"]


@pytest.mark.parametrize("relation", [None, "unchecked"], ids=["a job", "a comparison"])
def test_a_frozen_worker_does_not_hold_up_objects_that_need_no_worker(
    store, wakeups, queue, monkeypatch, relation
):
    first, second = jobs = [add_job(store, 1) for _ in range(2)]
    if relation:
        store.commit(lambda t: object_rows.change_object(t, first, relation=relation))
        monkeypatch.setattr(same_uid, "earlier_versions", lambda *_: ["an earlier version"])
    store.commit(lambda t: object_rows.change_object(t, second, plan=""))
    with closing(Worker()) as worker:
        os.kill(worker.call(os.getpid), signal.SIGSTOP)
        monkeypatch.setattr(limits, "JOB_SECONDS_WHILE_OTHERS_WAIT", 0.01)
        monkeypatch.setattr(limits, "JOB_SECONDS", 5)
        AttemptRunner(None, store, wakeups, queue).run(worker, queue.take_oldest())
    wait_for(lambda: not queue.is_busy)
    hung, other = rows(store, jobs)
    assert (hung.state, hung.reason) == ("waiting", "it was still not done after 0.01 s")
    assert other.state == "unrouted"


def test_a_full_disk_that_then_goes_away_strands_no_object(store, wakeups, queue, monkeypatch):
    def unplugged(_):
        raise OSError(errno.EIO, "Input/output error")

    jobs = [add_job(store, 1) for _ in range(3)]
    monkeypatch.setattr(ObjectFiles, "room_for_results", unplugged)
    AttemptRunner(None, store, wakeups, queue).run(WorkerWithNoRoom(), queue.take_oldest())
    assert not queue.is_busy
    assert [row.attempts for row in rows(store, jobs)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("error", "state", "pauses_worker"),
    [
        (OSError(errno.EMFILE, "Too many open files"), "waiting", True),
        (OSError(errno.EAGAIN, "Resource temporarily unavailable"), "waiting", True),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "waiting", True),
        (OSError(errno.EFBIG, "File too large"), "waiting", False),
        (OverSizeLimitError(errno.EFBIG, "over the limit of 2 GiB"), "failed", False),
    ],
    ids=str,
)
def test_a_limit_of_the_system_uses_up_no_attempt(
    store, wakeups, queue, error, state, pauses_worker
):
    job, handler = add_job(store, 1), FailureHandler(store, wakeups, queue)
    for _ in range(failures.MAX_ATTEMPTS):
        row = store.commit(lambda t: object_rows.count_attempt(t, job))
        assert handler.attempt_failed(row, error) == pauses_worker
    (row,) = rows(store, [job])
    assert (row.state, row.reason) == (state, error.strerror)


@pytest.mark.parametrize(("size", "words"), [(40_000, "39 KB"), (11_800_000, "11.3 MB")])
def test_the_room_that_results_need_is_never_given_as_zero(size, words):
    assert f"at least {words}," in str(NoRoomError(size))


def test_a_stop_uses_up_no_attempt_while_it_waits_for_storage(store, wakeups, queue, monkeypatch):
    def stopped(given, **_):
        wakeups.stop()
        return (WorkerDiedError("the worker was stopped") for _ in given)

    def delete_all(*_):
        attempts_by_then.append([row.attempts for row in rows(store, jobs)])

    jobs, attempts_by_then = [add_job(store, 1) for _ in range(2)], []
    monkeypatch.setattr(ObjectFiles, "delete_all", delete_all)
    runner = AttemptRunner(None, store, wakeups, queue)
    runner.run(SimpleNamespace(call_each=stopped), queue.take_oldest())
    assert attempts_by_then == [[0, 0]] * 2


def test_once_the_catalog_works_again_a_batch_does_not_pause_for_each_object(
    store, wakeups, queue, monkeypatch
):
    monkeypatch.setattr(failures, "PAUSE_SECONDS", 600)
    jobs = [add_job(store, 1) for _ in range(3)]
    batch, handler = queue.take_oldest(), FailureHandler(store, wakeups, queue)
    started = store.commit(lambda t: [object_rows.count_attempt(t, row.id) for row in batch])
    fault = CatalogError("database or disk is full")
    threading.Thread(target=lambda: [handler.commit_failed(row, fault) for row in started]).start()
    wait_for(lambda: not queue.is_busy, 10)
    assert [row.attempts for row in rows(store, jobs)] == [0, 0, 0]
    later = add_job(store, 1)
    wakeups.work.set()
    assert ids(queue.take_oldest()) == [later]  # the others wait, in case the fault comes back


def test_results_that_leave_the_catalog_no_room_are_deleted_before_it_is_waited_for(
    store, wakeups, queue, monkeypatch
):
    (row,) = rows(store, [add_job(store, 1)])
    key, commit, failed = store.files.put([b"a result"]).key, store.commit, Future()
    failed.set_exception(CatalogError("database or disk is full"))
    result = JobResult([DerivedFile(0, SimpleNamespace(file=key), "", {})])
    path = store.files.path(key)
    monkeypatch.setattr(store, "commit", lambda c: failed.result() if path.exists() else commit(c))
    queue.take_oldest()
    after_commit = AfterCommit(store, wakeups, queue, FailureHandler(store, wakeups, queue))
    after_commit.finish_job_after(failed, row, result)
    wait_for(lambda: not queue.is_busy, 10)
    assert not path.exists()
