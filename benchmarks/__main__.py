"""Run every benchmark, and print the tables of docs/performance.md."""

from benchmarks import console, denoising, fidelity, forwarding, memory, queries, thinning

for benchmark in (thinning, forwarding, memory, queries, console, denoising, fidelity):
    benchmark.main()
