from contextlib import ExitStack

from tests.support.disks import small_disk
from tests.support.node import RunningNode
from tests.support.objects import read_all, scan, with_pixels
from tests.support.peers import send
from tests.support.tools import wait_for

RULES = [{"name": "all", "when": {"called_ae": "HALF"}, "send_original_to": ["pacs"]}]


def to_folder(tmp_path, folder):
    return RunningNode(tmp_path / "node", peers={"pacs": {"folder": str(folder)}}, rules=RULES)


def problem_of(node):
    return wait_for(lambda: node.status()["destinations"]["pacs"]["problem"])


def test_a_folder_that_has_gone_is_not_made_again_even_after_a_restart(tmp_path):
    share, node = tmp_path / "share", to_folder(tmp_path, tmp_path / "share" / "out")
    with node:
        send(node.port, scan(0))
        node.wait_until_idle()
    share.rename(tmp_path / "away")
    with node:
        send(node.port, scan(1))
        assert "is not there" in problem_of(node)
        assert not share.exists()
        (tmp_path / "away").rename(share)
        node.wait_until_idle()
    assert len(read_all(share)) == 2


def test_deliveries_wait_while_a_share_is_unmounted_unless_it_has_moved(tmp_path):
    share, node = tmp_path / "share", to_folder(tmp_path, tmp_path / "share")
    with ExitStack() as running:
        with small_disk(share):
            send(running.enter_context(node).port, scan(0))
            node.wait_until_idle()
        send(node.port, scan(1))
        assert "is not mounted" in problem_of(node)
        node.command("resume", "pacs")
        assert (node.delivery_states()[1], read_all(share)) == ("waiting", [])
        share.rmdir()
        with small_disk(share):
            node.wait_until_idle()
            assert read_all(share) == [scan(1)]
        node.command("resume", "pacs", "--moved")
        send(node.port, scan(2))
        node.wait_until_idle()
        assert read_all(share) == [scan(2)]


def test_a_new_folder_is_not_made_inside_an_empty_mount_point(tmp_path):
    (tmp_path / "share").mkdir()
    with to_folder(tmp_path, tmp_path / "share" / "out") as node:
        send(node.port, scan())
        assert "mount its share" in problem_of(node)
        assert list((tmp_path / "share").iterdir()) == []


def test_a_study_whose_folder_cannot_be_written_delays_no_other(tmp_path):
    out, study = tmp_path / "out", scan(0).StudyInstanceUID
    out.mkdir()
    (out / study).write_text("a file where a folder should be")
    blocked = [scan(0, SOPInstanceUID=f"1.2.{number}") for number in range(30)]
    with to_folder(tmp_path, out) as node:
        send(node.port, *blocked, scan(1))
        wait_for(lambda: node.delivery_states() == ["waiting"] * 30 + ["delivered"], 30)
        assert "its study's folder" in node.status()["delivery_problems"][0]["reason"]
        assert node.logged("destination is down") == []
        (out / study).unlink()
        node.wait_until_idle()
        assert node.delivery_states() == ["delivered"] * 31


def test_a_file_is_not_replaced_by_that_of_a_patient_who_comes_later(tmp_path):
    with to_folder(tmp_path, tmp_path / "out") as node:
        send(node.port, scan(PatientName="Anna"))
        node.wait_until_idle()
        node.command("purge", "--patient", scan().PatientID, "--yes")
        send(node.port, scan(PatientName="Bert"))
        node.wait_until_idle()
    assert {str(d.PatientName) for d in read_all(tmp_path / "out")} == {"Anna", "Bert"}


def test_a_file_is_not_replaced_by_other_pixels_once_the_node_has_no_copy(tmp_path):
    other = with_pixels(scan(), scan().pixel_array + 1)
    with to_folder(tmp_path, tmp_path / "out") as node:
        for dataset in (scan(), other, other):
            send(node.port, dataset)
            node.wait_until_idle()
            node.command("purge", "--patient", scan().PatientID, "--yes")
    assert read_all(tmp_path / "out") == [other, scan()]


def test_an_object_that_is_too_large_for_a_share_delays_no_other(tmp_path):
    large = with_pixels(scan(0, Rows=512, Columns=512), [[0] * 512] * 512)
    with small_disk(tmp_path / "share", "256k") as share, to_folder(tmp_path, share) as node:
        send(node.port, large, scan(1))
        wait_for(lambda: node.delivery_states() == ["waiting", "delivered"], 30)
        assert "No space left" in node.status()["delivery_problems"][0]["reason"]


def test_only_a_folder_can_be_said_to_have_moved(node):
    assert "is not a folder" in node.command("resume", "pacs", "--moved").stderr
