"""Object files: their checks, and a sync that runs on another thread."""

import errno
import hashlib
import os
import random
import shutil
import threading
from dataclasses import replace

import pytest

from scintra.dicom.io.attributes import element
from scintra.errors import DamagedFileError
from scintra.store.files import new_file
from scintra.store.files.bucket import BucketFiles
from scintra.store.files.local import ObjectFiles
from scintra.store.files.names import NewKeys
from scintra.store.files.new_file import NewFile
from tests.support.objects import as_bytes, scan
from tests.support.services import CREDENTIALS

CONTENT = bytes(range(256)) * 3000  # several chunks
PART = 64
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


@pytest.mark.parametrize("size", [0, 7, PART - 1, PART, PART + 1, 2 * PART, 3 * PART + 5])
@pytest.mark.parametrize("piece", [5, PART - 1, PART, 10 * PART])
def test_a_file_is_whole_however_its_pieces_fall_on_its_parts(files, monkeypatch, size, piece):
    def write_some(descriptor, pieces, start):
        return os.pwrite(descriptor, b"".join(pieces)[: rng.randint(1, PART + 9)], start)

    rng = random.Random(size)
    monkeypatch.setattr(new_file, "_PART_BYTES", PART)
    monkeypatch.setattr(new_file, "CHUNK_BYTES", PART // 4)
    monkeypatch.setattr(os, "pwritev", write_some)
    content, buffer, file = rng.randbytes(size), bytearray(piece), files.receive()
    pieces = [content[start : start + piece] for start in range(0, size, piece)]
    for one in pieces:  # through one buffer, as they come from the network
        buffer[: len(one)] = one
        file.write(memoryview(buffer)[: len(one)])
    for stored in file.finish(), files.put(pieces):
        assert files.path(stored.key).read_bytes() == files.checked_content(stored) == content
        assert (stored.size, stored.sha256) == (size, hashlib.sha256(content).hexdigest())


@pytest.mark.parametrize("pixel_bytes", [2, 1024**2, 3 * 1024**2])
def test_an_object_can_be_read_before_and_after_its_file_is_durable(files, pixel_bytes):
    pixels = random.Random(0).randbytes(pixel_bytes)
    (file := files.receive()).write(as_bytes(scan(PixelData=pixels)))
    for step in file.end, file.sync, file.finish:
        step()
        assert bytes(element(file.read_back().dataset, "PixelData").value) == pixels


@pytest.mark.parametrize("size", [100, 1024**2 + 100], ids=["one part", "several"])
@pytest.mark.parametrize("first_step", [NewFile.sync, NewFile.end])
def test_a_disk_that_fills_at_the_last_part_leaves_no_file(files, monkeypatch, size, first_step):
    def fail(*_):
        raise OSError(errno.ENOSPC, "the disk is full")

    (file := files.receive()).write(bytes(size))
    monkeypatch.setattr(os, "pwritev", fail)
    first_step(file)
    for step in file.finish, file.read_back:
        with pytest.raises(OSError, match="the disk is full"):
            step()
    assert not list(files.keys())


def test_the_part_that_is_still_in_memory_counts_against_the_floor(files, monkeypatch):
    usage = shutil.disk_usage(files.root)._replace(free=400_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    file = files.receive()
    for _ in range(5):
        file.write(bytes(100_000))
    with pytest.raises(OSError, match="floor"):
        file.finish()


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


def test_a_sync_that_failed_on_another_thread_is_not_tried_again(files, monkeypatch):
    """Linux reports such a fault once, so a second fsync would succeed."""

    def fail_once(_):
        monkeypatch.undo()
        raise OSError(errno.EIO, "the disk failed")

    (file := files.receive()).write(CONTENT)
    monkeypatch.setattr(os, "fsync", fail_once)
    file.sync()
    with pytest.raises(OSError, match="the disk failed"):
        file.finish()
    assert not list(files.keys())


@pytest.mark.parametrize("step", [NewFile.finish, NewFile.discard])
def test_a_file_is_not_closed_while_another_thread_syncs_it(files, monkeypatch, step):
    has_begun, may_end, synced = threading.Event(), threading.Event(), []

    def slow(descriptor):
        has_begun.set()
        assert may_end.wait(30)
        synced.append(os.fstat(descriptor).st_size)

    (file := files.receive()).write(CONTENT)
    monkeypatch.setattr(os, "fsync", slow)
    threading.Thread(target=file.sync).start()
    assert has_begun.wait(30)
    threading.Timer(0.05, may_end.set).start()
    step(file)
    assert (len(synced), synced[0]) == (2, len(CONTENT))  # the file, and its folder


@pytest.mark.parametrize("place", ["folder", pytest.param("bucket", marks=pytest.mark.long)])
def test_all_files_of_a_job_can_be_deleted_by_one_who_did_not_write_them(
    files, place, request, monkeypatch
):
    if place == "bucket":
        for name, value in CREDENTIALS.items():
            monkeypatch.setenv(name, value)
        files = BucketFiles(files.root, 0, *request.getfixturevalue("s3").new_folder().values(), 20)
    other, keys = files.put([b"of another job"]).key, NewKeys()
    for number in range(2):
        files.put([b"a result"], keys.key(number))
    NewFile(files.root, 0, keys.key(2)).write(b"half of a res")
    files.delete_all(keys)
    assert list(files.keys()) == [other]
    assert not files.path(keys.key(2)).exists()
