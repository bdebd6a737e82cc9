"""Fuzz the network package for some minutes, under a cap on memory.

It talks only to an acceptor and a requestor in its own process, over loopback. To see a failure
again, pass the printed seed as --first.
"""

import argparse
import itertools
import os
import resource
import sys
import time
import traceback

import psutil

from benchmarks.common import print_table
from scintra.system.logs import silence_libraries
from tests.support.fuzzing import fuzzer

_MIB = 1024**2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--memory-mib", type=int, default=2048, help="the cap on address space")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (options.memory_mib * _MIB,) * 2)
    silence_libraries()
    process, started = psutil.Process(os.getpid()), time.monotonic()
    descriptors = process.num_fds()
    with fuzzer() as play:
        for seed in itertools.count(options.first):
            try:
                play(seed)
            except Exception:  # noqa: BLE001 - any error is a finding
                traceback.print_exc()
                print(f"Seed {seed} failed, after {seed - options.first} that passed.")
                return 1
            if (minutes := (time.monotonic() - started) / 60) >= options.minutes:
                break
    leaked = process.num_fds() - descriptors
    row = seed - options.first + 1, f"{minutes:.1f}", process.memory_info().rss // _MIB, leaked
    headings = "conversations", "minutes", "MiB in use at the end", "descriptors leaked"
    print_table("Fuzzing the network", headings, [row])
    return int(leaked > 0)


if __name__ == "__main__":
    sys.exit(main())
