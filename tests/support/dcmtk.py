"""DCMTK's programs and dciodvfy, as independent peers and judges."""

import os
import subprocess
from contextlib import contextmanager

from tests.support.tools import is_listening, program, run, wait_for

QUICK = os.environ | {"TCP_NODELAY": "1"}
STOCK = {key: value for key, value in os.environ.items() if key != "TCP_NODELAY"}


def storescu(port, *arguments, called="HALF", calling="CAM1", env=QUICK):
    titles = ("-aet", calling, "-aec", called)
    return run(program("storescu"), *titles, "127.0.0.1", port, *arguments, env=env)


@contextmanager
def background(command, port, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), **quiet | options)
    try:
        wait_for(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, f"{command[0]} did not start"
        yield process
    finally:
        process.terminate()
        process.wait()


def storescp(port, folder, *options, env=QUICK, fork=True):
    """Without `fork`, its open association ends when it does."""
    folder.mkdir(exist_ok=True)
    command = [program("storescp"), *["--fork"] * fork, "+B", *options, "-od", folder, port]
    return background(command, port, env=env)


def validation_errors(path):
    report = run(program("dciodvfy"), path).stderr
    assert report.strip(), "dciodvfy printed nothing"
    return {line for line in report.splitlines() if line.startswith("Error")}


def query(name, port, *options, calling="VIEW", called="SCINTRA", env=QUICK, **keys):
    """findscu, movescu or getscu. `level` is the Query/Retrieve Level."""
    keys = {"QueryRetrieveLevel": keys.pop("level", "STUDY"), **keys}
    asked = [part for key, value in keys.items() for part in ("-k", f"{key}={value}")]
    model = [] if "-P" in options else ["-S"]
    titles = ("-aet", calling, "-aec", called)
    return run(program(name), *model, *options, *titles, *asked, "127.0.0.1", port, env=env)
