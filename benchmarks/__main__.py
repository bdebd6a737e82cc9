"""Run every benchmark, or those named, and print the tables of the docs."""

import subprocess
import sys
import time

ALL = (
    "forwarding",
    "retrieving",
    "dicomweb",
    "thinning",
    "functions",
    "commands",
    "features",
    "memory",
    "queries",
    "cine",
    "cohort",
    "soak",
    "console",
    "xray_memory",
    "xray_noise",
    "denoising",
    "fidelity",
    "sequence_filters",
    "reconstruction",
    "spect",
    "indices",
)

failed = []
for name in sys.argv[1:] or ALL:  # each in a process of its own, so that none warms another up
    start = time.monotonic()
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
    print(f"\n{name} took {time.monotonic() - start:.0f} s", flush=True)
if failed:
    sys.exit(f"These benchmarks failed: {', '.join(failed)}")
