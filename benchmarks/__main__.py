"""Run every benchmark, and print the tables of docs/performance.md."""

from benchmarks import denoising, fidelity, forwarding, memory, thinning

for benchmark in (thinning, forwarding, memory, denoising, fidelity):
    benchmark.main()
