"""Run every benchmark, and print the tables of docs/performance.md."""

from benchmarks import denoising, fidelity, forwarding, memory, queries, thinning

for benchmark in (thinning, forwarding, memory, queries, denoising, fidelity):
    benchmark.main()
