"""Find outside programs and data, run commands, and wait on conditions."""

import io
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import chdir, nullcontext
from pathlib import Path
from subprocess import PIPE
from unittest.mock import patch

import pytest

from scintra import cli
from tests.support.warm import python

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"

# Never through a proxy: every server in the tests is on loopback.
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_one_command_at_a_time = threading.Lock()


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


def program(name):
    """pynetdicom installs scripts with DCMTK's names, so Python's own folders are passed over."""
    folders = [*os.environ["PATH"].split(os.pathsep), "/usr/sbin", ROOT / ".tools" / "bin"]
    for folder in folders:
        if (path := shutil.which(name, path=folder)) and not is_script(path):
            return path
    return missing(name)


def is_script(path):
    with Path(path).open("rb") as file:
        return file.read(2) == b"#!"


def real_files(kind):
    return sorted((DATA / kind).iterdir()) if DATA.is_dir() else missing("../shared/data")


def real_file(name):
    return DATA / name if DATA.is_dir() else missing("../shared/data")


def long(values):
    """Parameters that only `make test-long` runs."""
    return [pytest.param(value, marks=pytest.mark.long) for value in values]


def free_port():
    """Below the range that the kernel hands out, so that no outgoing connection can take it."""
    while True:
        port = 10_000 + int.from_bytes(os.urandom(2)) % 20_000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=90, every=0.02):
    """A costly condition is tried less often, so that it does not slow down what it waits for."""
    deadline = time.monotonic() + seconds
    while True:
        started = time.thread_time()
        if result := condition():
            return result
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(max(every, min(10 * (time.thread_time() - started), 0.2)))


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=600,
        **options,
    )


def scintra(*arguments, input=None, **options):
    """In a process of its own. With `cold=True` it gets a new interpreter, as a user's does."""
    pipes = {"stdout": PIPE, "stderr": PIPE} | ({} if input is None else {"stdin": PIPE})
    with python("-m", "scintra", *arguments, text=True, errors="replace", **pipes | options) as own:
        try:
            printed = own.communicate(input, timeout=600)
        finally:
            own.kill()
    return subprocess.CompletedProcess(own.args, own.returncode, *printed)


def scintra_in_process(*arguments, input="", cwd=None):
    """As `scintra`, but with no new process, so that what a test has patched holds for it.

    It borrows this process's standard streams. So it is not for a command that handles signals or
    sets up logging, nor for one that must run while another does. An unforeseen error is raised.
    """
    command, code = ["scintra", *map(str, arguments)], 0
    stdin, stdout, stderr = (
        io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", "backslashreplace", write_through=True)
        for text in (input, "", "")
    )
    with (
        _one_command_at_a_time,
        patch.multiple(sys, argv=command, stdin=stdin, stdout=stdout, stderr=stderr),
        patch.dict(os.environ),
        chdir(cwd) if cwd else nullcontext(),
    ):
        try:
            cli.main()
        except SystemExit as ending:
            code = int(ending.code or 0)
    for stream in (stdout, stderr):
        stream.seek(0)
    return subprocess.CompletedProcess(command, code, stdout.read(), stderr.read())
