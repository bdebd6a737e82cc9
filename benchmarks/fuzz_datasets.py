"""Fuzz the dataset reader and writer for a while, under a cap on memory.

python -m benchmarks.fuzz_datasets --minutes 10

Each input comes from its seed alone, so `--first SEED --count 1` repeats a fault.
"""

import argparse
import itertools
import logging
import resource
import sys
import time
import traceback
import warnings
from collections import Counter

from tests.support.damaged_files import check_reading_and_writing, damaged_file


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--memory-mb", type=int, default=1536, help="the cap on address space")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, help="stop after this many inputs")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="pydicom")
    logging.disable()
    damaged_file(0)  # builds the sound files, which loads libraries that the reader does not need
    resource.setrlimit(resource.RLIMIT_AS, (options.memory_mb << 20,) * 2)

    outcomes, faults, slowest, start = Counter(), Counter(), (0, 0), time.monotonic()
    for seed in itertools.islice(itertools.count(options.first), options.count):
        if time.monotonic() - start > 60 * options.minutes:
            break
        before = time.process_time()
        outcomes[try_one(seed, faults)] += 1
        slowest = max(slowest, (time.process_time() - before, seed))
    print(
        f"{outcomes.total():,} inputs in {(time.monotonic() - start) / 60:.1f} minutes: "
        f"{outcomes['read']:,} read, {outcomes['refused']:,} refused, {faults.total():,} faults. "
        f"The slowest, seed {slowest[1]}, took {slowest[0]:.2f} s of CPU. Peak memory was "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB."
    )
    return 1 if faults else 0


def try_one(seed, faults):
    """Prints the first few faults from each place."""
    try:
        return check_reading_and_writing(damaged_file(seed))
    except Exception as error:  # noqa: BLE001 - any other than a refusal is what this looks for
        frames = traceback.extract_tb(error.__traceback__)[-3:]
        place = (type(error).__name__, *(f"{frame.name}:{frame.lineno}" for frame in frames))
        faults[place] += 1
        if faults[place] <= 5:
            print(f"seed {seed}: {' '.join(place)}: {str(error)[:100]}", flush=True)
        return "fault"


if __name__ == "__main__":
    sys.exit(main())
