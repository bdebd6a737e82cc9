"""A small disk that a test can fill."""

import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.support.tools import run


@contextmanager
def small_disk(folder, size="16m"):
    folder.mkdir(parents=True)
    if run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder).returncode:
        pytest.skip("mounting a tmpfs needs root")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(folder):
    filler = folder / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1024**2))
    try:
        yield
    finally:
        filler.unlink()
