"""The long form of tests/node/stateful: many seeded sequences, each against a fresh node."""

import argparse
import shutil
import sys
import time
import traceback
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.common import print_table
from tests.node.stateful.sequences import run_sequence
from tests.support.warm import warm_starts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200, help="how many sequences")
    options = parser.parse_args()
    counts, failed, start = Counter[str](), [], time.perf_counter()
    with warm_starts():
        for seed in range(options.first, options.first + options.count):
            folder = Path(mkdtemp(prefix=f"scintra-seed-{seed}-"))
            try:
                counts += run_sequence(seed, folder)
            except Exception:  # noqa: BLE001 - the other seeds may show other faults
                failed.append(seed)
                traceback.print_exc(limit=-2)
                print(f"Its store and log are in {folder}\n", file=sys.stderr)
            else:
                print(f"Seed {seed} passed.", file=sys.stderr)
                shutil.rmtree(folder)
    rows = [
        ("clean sequences", options.count - len(failed)),
        ("failed sequences", len(failed)),
        ("seconds", round(time.perf_counter() - start)),
        *counts.most_common(),
    ]
    print_table("Stateful sequences", ("what", "count"), rows)
    sys.exit(f"These seeds failed: {failed}" if failed else 0)


if __name__ == "__main__":
    main()
