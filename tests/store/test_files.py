"""Object files: their checks, and a sync that runs on another thread."""

import errno
import hashlib
import os
from dataclasses import replace

import pytest

from scintra.errors import DamagedFileError
from scintra.store.files.local import ObjectFiles

CONTENT = bytes(range(256)) * 3000  # several chunks
READS = {
    "in chunks": lambda files, stored: b"".join(files.checked_chunks(stored)),
    "whole": ObjectFiles.checked_content,
    "opened": lambda files, stored: files.open_checked(stored).read(),
}
DAMAGE = {
    "a bit": CONTENT[:-1] + b"\xfe",
    "cut short": CONTENT[:-2],
    "longer": CONTENT + bytes(2),
    "emptied": b"",
}


@pytest.fixture
def files(tmp_path):
    return ObjectFiles(tmp_path, 0)


@pytest.mark.parametrize("read", READS.values(), ids=READS)
@pytest.mark.parametrize("has_checksum", [True, False], ids=["format 4", "earlier"])
def test_each_way_of_reading_finds_damage(files, read, has_checksum):
    stored = files.put([CONTENT])
    assert stored.checksum
    stored = stored if has_checksum else replace(stored, checksum="")
    assert read(files, stored) == CONTENT
    for damaged in DAMAGE.values():
        files.path(stored.key).write_bytes(damaged)
        with pytest.raises(DamagedFileError):
            read(files, stored)


def test_a_received_file_has_the_digests_that_a_result_would_have(files):
    file = files.receive()
    for piece in (CONTENT[:7], CONTENT[7:]):
        file.write(piece)
    stored = file.finish()
    assert stored == replace(files.put([CONTENT]), key=stored.key)
    assert stored.sha256 == hashlib.sha256(CONTENT).hexdigest()


def test_a_sync_that_fails_is_raised_each_time_and_leaves_no_file(files, monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, "the disk failed")

    file = files.receive()
    file.write(CONTENT)
    monkeypatch.setattr(os, "fsync", fail)
    file.end()
    for step in (file.finish, file.finish, file.end, file.read_back):
        with pytest.raises(OSError, match="the disk failed"):
            step()
    assert not list(files.keys())
