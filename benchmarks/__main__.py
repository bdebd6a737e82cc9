"""Run every benchmark, or those named, and print the tables of the docs."""

import subprocess
import sys

ALL = (
    "forwarding",
    "thinning",
    "functions",
    "memory",
    "xray_memory",
    "xray_noise",
    "queries",
    "retrieving",
    "dicomweb",
    "console",
    "cine",
    "commands",
    "features",
    "cohort",
    "soak",
    "denoising",
    "fidelity",
    "sequence_filters",
    "reconstruction",
    "spect",
    "indices",
)

for name in sys.argv[1:] or ALL:  # each in a process of its own, so that none warms another up
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
