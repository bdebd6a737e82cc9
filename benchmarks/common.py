"""Timing and printing."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence


def median_seconds(action: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    print("|", " | ".join(headings), "|")
    print("|" + " --- |" * len(headings))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def medians_in_turn(actions: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """Each action's median time. They alternate, so that a slow period affects them equally."""
    rounds = [[median_seconds(action, 1) for action in actions] for _ in range(repeats)]
    return list(map(statistics.median, zip(*rounds, strict=True)))
