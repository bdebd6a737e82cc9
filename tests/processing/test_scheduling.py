"""Jobs that are long, that don't fit, or that kill the node."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import psutil
import pytest

from scintra.config.model import NodeSettings, Rule
from scintra.processing import work_queue
from scintra.processing.work_queue import WorkQueue
from scintra.routing.plan import write_plan
from scintra.store.catalog import keys, object_rows
from scintra.store.catalog.rows import Description
from scintra.store.store import Store
from scintra.system.wakeups import Wakeups
from tests.support.disks import small_disk
from tests.support.node import HALF, RunningNode, command_of, peer
from tests.support.objects import scan, with_pixels
from tests.support.peers import send
from tests.support.tools import ROOT, wait_for
from tests.support.warm import python


def large_scan(seed):
    counts = np.random.default_rng(seed).poisson(9, (2, 512, 512))
    return with_pixels(scan(seed, Rows=512, Columns=512, NumberOfFrames=2), counts)


def workers_of(node):
    children = psutil.Process(node.process.pid).children()
    return [child for child in children if "resource_tracker" not in command_of(child)]


@pytest.mark.long
def test_a_small_job_does_not_wait_for_large_ones_and_its_process_ends_afterwards(tmp_path):
    rules = [HALF, {"name": "slow", "when": {"called_ae": "SLOW"}, "denoise": "auto"}]
    with RunningNode(tmp_path, rules=rules) as node:
        send(node.port, scan(0))
        node.wait_until_idle()
        (worker,) = workers_of(node)
        worker.send_signal(signal.SIGSTOP)  # so the large job lasts as long as the test needs
        send(node.port, large_scan(1), large_scan(2), called="SLOW")
        send(node.port, scan(3))
        wait_for(lambda: node.states() == ["done", "waiting", "waiting", "done"])
        wait_for(lambda: workers_of(node) == [worker])
        node.stop()
        assert node.column("attempts FROM objects WHERE fate = 'waiting'") == [0, 0]


def test_a_small_job_that_hangs_does_not_hold_up_the_only_worker(tmp_path):
    with RunningNode(tmp_path, rules=[HALF]).start_with(
        {"limits.JOB_SECONDS_WHILE_OTHERS_WAIT": 0.1}
    ) as node:
        send(node.port, scan(0))
        node.wait_until_idle()
        frozen = workers_of(node)[0]
        frozen.send_signal(signal.SIGSTOP)
        send(node.port, scan(1))
        wait_for(lambda: node.column("attempts FROM objects ORDER BY id")[-1])
        send(node.port, scan(2))
        wait_for(lambda: node.states() == ["done", "waiting", "done"])
        frozen.send_signal(signal.SIGCONT)
        wait_for(lambda: node.states() == ["done"] * 3)


@pytest.fixture
def store(tmp_path):
    with Store(NodeSettings(data_dir=tmp_path / "data"), create=True) as opened:
        yield opened


def add_job(store, size):
    columns = dict.fromkeys([*keys.COLUMNS, "file", "sha256", "checksum", "syntax"], "") | {
        "size": size
    }
    work = {"state": "waiting", "plan": write_plan([Rule.model_validate(HALF)], [])}
    return store.commit(lambda t: object_rows.add_object(t, Description(**columns), **work))


def ids(batch):
    return [row.id for row in batch]


def test_the_next_small_job_is_taken_while_the_last_is_being_recorded(store):
    large, *small = (add_job(store, size) for size in (10**9, 10**5, 10**5))
    queue = WorkQueue(store, Wakeups(), workers=1)
    assert ids(queue.take_oldest()) == [large]
    assert [getattr(queue.take_small(), "id", None) for _ in small] == small


def test_an_object_that_is_routed_again_no_longer_waits_for_space_for_its_old_results(store):
    first, queue = add_job(store, 1), WorkQueue(store, Wakeups(), workers=1)
    queue.release(*queue.take_oldest(), delay_seconds=1, needed_bytes=2**60)
    store.commit(lambda t: object_rows.change_object(t, first, reason="no room"))
    second = add_job(store, 1)
    assert ids(queue.take_oldest()) == [second]
    store.commit(lambda t: object_rows.set_waiting(t, first))
    third = add_job(store, 1)
    assert ids(queue.take_oldest()) == [first, third]


def test_only_small_jobs_share_a_batch_and_one_that_is_tried_again_runs_alone(store):
    jobs = [add_job(store, size) for size in (1, 1, 10**7, 1, 1, 1, 1)]
    for number in jobs[4:6]:
        store.commit(lambda t, number=number: object_rows.count_attempt(t, number))
    (wakeups := Wakeups()).work.set()
    queue = WorkQueue(store, wakeups, workers=1)
    batches = [queue.take_oldest() for _ in range(5)]
    assert list(map(ids, batches)) == [jobs[:2], jobs[2:3], jobs[3:4], jobs[4:5], jobs[6:]]
    store.commit(lambda t: object_rows.change_object(t, jobs[4], state="done"))
    queue.release(*batches[3])
    assert wakeups.work.is_set()
    assert ids(queue.take_oldest()) == jobs[5:6]


def test_other_workers_leave_a_burst_to_one_until_its_sender_has_finished(store, monkeypatch):
    monkeypatch.setattr(work_queue, "_TURN_SECONDS", 60)
    queue = WorkQueue(store, wakeups := Wakeups(), workers=2)

    def arrive():
        number = add_job(store, 1)
        wakeups.work.set()
        return [number]

    assert arrive() == ids(queue.take_oldest())
    with ThreadPoolExecutor(1) as other_worker:
        second, its_batch = arrive(), other_worker.submit(queue.take_oldest)
        try:
            assert wait([its_batch], 0.05).not_done
            assert ids(queue.take_oldest()) == second
            third = arrive()
            wakeups.sender_has_finished.set()
            assert ids(its_batch.result(30)) == third
        finally:
            wakeups.stop()


def test_a_worker_that_is_held_up_by_a_small_job_loses_its_turn(store):
    queue = WorkQueue(store, wakeups := Wakeups(), workers=2)
    add_job(store, 1)
    wakeups.work.set()
    queue.take_oldest()
    later = add_job(store, 1)
    wakeups.work.set()
    with ThreadPoolExecutor(1) as other_worker:
        try:
            assert ids(other_worker.submit(queue.take_oldest).result(30)) == [later]
        finally:
            wakeups.stop()


@pytest.mark.long
def test_a_process_that_converts_for_a_peer_ends_afterwards(tmp_path, pacs):
    peers = {"pacs": peer("PACS", pacs[0], syntaxes=["implicit"])}
    with RunningNode(tmp_path / "node", peers=peers) as node:
        send(node.port, scan())
        node.wait_until_idle()
        assert node.delivery_states() == ["delivered"]
        wait_for(lambda: len(workers_of(node)) == 1, 30)


def test_results_that_do_not_fit_wait_for_space_and_delay_nothing_else(tmp_path):
    rules = [HALF | {"thin": {"fractions": [0.5], "replicates": 4}}]
    node = RunningNode(tmp_path, rules=rules, node={"min_free_mb": 2})
    with small_disk(node.data / "objects", "12m"), node:
        (filler := node.data / "objects" / "filler").write_bytes(bytes(7 * 1024**2))
        send(node.port, large_scan(0))
        (problem,) = wait_for(lambda: node.status()["object_problems"])
        assert (problem["fate"], "no room" in problem["reason"]) == ("waiting", True)
        node.sql("CREATE TABLE starts (object)")
        node.sql(
            "CREATE TRIGGER counted AFTER UPDATE OF attempts ON objects "
            "WHEN new.attempts > old.attempts BEGIN INSERT INTO starts VALUES (new.id); END"
        )
        for seed in range(1, 4):
            send(node.port, scan(seed))
            wait_for(lambda: node.states()[-1] == "done")
        assert 1 not in node.column("object FROM starts")
        filler.unlink()
        node.wait_until_idle()
        assert node.states() == ["done"] * 4


def test_an_object_that_kills_the_whole_node_is_failed_at_the_fourth_start(tmp_path):
    node = RunningNode(tmp_path)
    options = {"env": os.environ | {"CRASH_AT": "before scintra.processing.jobs.apply_recipe"}}
    launcher = [ROOT / "tests" / "support" / "crashing.py"]
    for attempts in (1, 2, 3):
        if attempts == 1:
            send(node.start(launcher, start_new_session=True, **options).port, scan())
        else:  # it may be killed before it listens
            command = [*launcher, "serve", "-c", node.config]
            node.process = python(*command, start_new_session=True, **options)
        assert node.process.wait(90) == -signal.SIGKILL
        assert node.column("attempts FROM objects") == [attempts]
    with node:
        wait_for(lambda: node.states() == ["failed"])
        assert "killed 3 times" in node.status()["object_problems"][0]["reason"]
