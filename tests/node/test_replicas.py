import signal
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from scintra.config.model import NodeSettings
from scintra.store.store import Store
from tests.support import services
from tests.support.node import RunningNode
from tests.support.objects import as_bytes, scan, source_of
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import free_port, wait_for


@pytest.mark.parametrize("count", [200, pytest.param(500, marks=pytest.mark.long)])
@pytest.mark.long
def test_with_a_replica_killed_and_postgresql_restarted_all_that_was_acknowledged_arrives(
    tmp_path, s3, count
):
    scans, acknowledged = [scan(n) for n in range(count)], set()
    catalog_is_down = threading.Event()

    def send_all(its_scans, ports):
        """As a camera does behind a load balancer: again and again, until the answer is success."""
        for start in range(0, len(its_scans), 10):
            if start + 10 == len(its_scans):  # so that some are left to send then
                assert catalog_is_down.wait(180)

            def batch_is_stored(batch=its_scans[start : start + 10]):
                for port in ports:
                    left = [s for s in batch if s.SOPInstanceUID not in acknowledged]
                    with suppress(RuntimeError):  # the association has ended
                        # pynetdicom can wait out its whole timeout for a replica that was killed.
                        statuses = left and send(port, *left, timeout=8)
                        for each, status in zip(left, statuses, strict=True):
                            if status == 0:
                                acknowledged.add(each.SOPInstanceUID)
                return all(s.SOPInstanceUID in acknowledged for s in batch)

            wait_for(batch_is_stored, every=0.2)

    with services.postgres() as postgres, ScriptedPacs() as pacs, ThreadPoolExecutor() as cameras:
        shared = {"catalog_url": postgres.new_database(), **s3.new_folder()}
        one, other = (RunningNode(tmp_path / name, pacs.port, node=shared) for name in "ab")
        with one, other:
            for replica in (one, other):  # until its worker has loaded, the other would do it all
                wait_for(lambda r=replica: send(r.port, scans[0]) and r.logged("done"), every=0.2)
            sending = [
                cameras.submit(send_all, scans[::2], (one.port, other.port)),
                cameras.submit(send_all, scans[1::2], (other.port, one.port)),
            ]
            wait_for(lambda: len(acknowledged) > 0.4 * count and len(one.logged("done")) > 20)
            one.stop(signal.SIGKILL)
            wait_for(lambda: len(acknowledged) > 0.65 * count)
            postgres.stop()
            catalog_is_down.set()
            wait_for(lambda: other.logged("not stored"))
            postgres.start()
            for camera in sending:
                camera.result()
            other.wait_until_idle()
            assert other.status()["running"]
        assert other.command("verify").returncode == 0
        assert set(other.states()) == {"done"}
    assert min(len(replica.logged("done")) for replica in (one, other)) > 20
    copies = defaultdict(set)
    for dataset in pacs.offered:
        copies[source_of(dataset)].add(as_bytes(dataset))
    assert copies.keys() == {s.SOPInstanceUID for s in scans}
    assert {len(versions) for versions in copies.values()} == {1}


def test_a_lock_belongs_to_one_replica_until_it_releases_it_or_ends(tmp_path, postgres, s3):
    shared = {"catalog_url": postgres.new_database(), **s3.new_folder()}
    one, other = (Store(NodeSettings(data_dir=tmp_path / n, **shared), as_node=True) for n in "ab")
    with other:
        with one:
            assert [store.locks.take("work") for store in (one, other, one)] == [True, False, True]
            one.locks.release("work")
            assert other.locks.take("work")
            assert one.locks.take("more")
        wait_for(lambda: other.locks.take("more"))


def test_with_the_object_storage_down_senders_are_told_to_try_later(tmp_path, s3):
    nowhere = s3.new_folder() | {"s3_endpoint": f"http://127.0.0.1:{free_port()}"}
    with RunningNode(tmp_path, node=nowhere) as node:
        assert send(node.port, scan()) == [0xA700]
        assert "object storage" in node.logged("not stored")[0]["reason"]
        assert (node.states(), list(node.data.rglob("*.dcm"))) == ([], [])
