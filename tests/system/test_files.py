import errno
import fcntl
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from scintra.system import files
from scintra.system.files import write_atomically
from tests.support.tools import run

KILLED_WRITER = """
import os, sys
from pathlib import Path
from scintra.system.files import write_atomically
write_atomically(Path(sys.argv[1]), (os._exit(1) for _ in "x"))
"""


def unsupported(*_arguments):
    raise OSError(errno.EOPNOTSUPP, "not on this file system")


@pytest.fixture(params=["a local disk", "a share with no locks"])
def folder(request, tmp_path, monkeypatch):
    if "no locks" in request.param:
        monkeypatch.setattr(fcntl, "flock", unsupported)
    return tmp_path


@pytest.mark.parametrize("names", [("a" + "x" * 60, "b" + "x" * 60), ("same", "same")])
def test_writers_at_once_never_share_a_temporary_file(folder, names):
    both_writing = threading.Barrier(2, timeout=90)

    def write(index):
        def chunks():
            yield bytes([index]) * 100_000
            both_writing.wait()
            yield bytes([index]) * (index + 1)

        write_atomically(folder / names[index], chunks())

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write, range(2)))
    assert {path.name for path in folder.iterdir()} == set(names)
    for name in names:
        whole = [bytes([i]) * (100_001 + i) for i in range(2) if names[i] == name]
        assert (folder / name).read_bytes() in whole


def test_the_next_writer_removes_what_a_killed_one_left_but_not_a_live_ones_file(tmp_path):
    run(sys.executable, "-c", KILLED_WRITER, tmp_path / "killed")
    assert len(list(tmp_path.iterdir())) == 1

    def chunks():
        write_atomically(tmp_path / "quick", [b"quick"])
        yield b"slow"

    write_atomically(tmp_path / "slow", chunks())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "quick": "quick",
        "slow": "slow",
    }


def test_without_locks_only_old_temporary_files_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", unsupported)
    with files.staged(tmp_path, []) as old, files.staged(tmp_path, []) as recent:
        os.utime(old, (0, 0))
        files.remove_abandoned(tmp_path)
        assert list(tmp_path.iterdir()) == [recent]


@pytest.mark.parametrize("link", [os.link, unsupported])
def test_only_one_writer_gets_a_free_name(tmp_path, monkeypatch, link):
    monkeypatch.setattr(os, "link", link)
    with files.staged(tmp_path, [b"1"]) as first, files.staged(tmp_path, [b"2"]) as second:
        assert files.name_if_free(first, tmp_path / "name")
        assert not files.name_if_free(second, tmp_path / "name")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"1"]
