"""Run every benchmark, and print the tables of docs/performance.md."""

from benchmarks import forwarding, memory, thinning

for benchmark in (thinning, forwarding, memory):
    benchmark.main()
