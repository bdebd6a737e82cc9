"""Run `scintra`, but crash at the function that CRASH_AT names, as "before|after module.name".

A worker process imports this file again, so the crash works there too. It kills the node with its
workers, as a power cut would. With CRASH_ON, only the worker dies, and only on that patient's scan.
"""

import os
import pkgutil
import signal

from scintra.cli import main
from scintra.dicom.io.attributes import text

when, place = os.environ["CRASH_AT"].split()
owner_name, _, name = place.rpartition(".")
owner = pkgutil.resolve_name(owner_name)
original = getattr(owner, name)


def crashing(*args, **kwargs):
    if patient := os.environ.get("CRASH_ON"):
        if text(args[0].dataset, "PatientID") == patient:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*args, **kwargs)
    if when == "after":
        original(*args, **kwargs)
    return os.killpg(0, signal.SIGKILL)


setattr(owner, name, crashing)

if __name__ == "__main__":
    assert os.getpgrp() == os.getpid(), "start this in a session of its own"
    main()
