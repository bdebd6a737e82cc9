"""Share jobs among worker processes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import LifoQueue

from scintra.errors import ScintraError
from scintra.system.worker import Worker, usable_cores, use_every_core


def in_parallel[T, R](
    job: Callable[[T], R], items: Sequence[T], processes: int | None = None
) -> Iterator[R | ScintraError | OSError]:
    """Yield each item's result or error, in order. One item's failure does not stop the others."""
    workers = [Worker() for _ in range(processes or usable_cores())]
    idle: LifoQueue[Worker] = LifoQueue()
    for worker in workers:
        idle.put(worker)

    def run(item: T) -> R | ScintraError | OSError:
        worker = idle.get()
        try:
            if len(items) == 1 and not processes:
                worker.call(use_every_core)
            return worker.call(job, item)
        except (ScintraError, OSError) as error:
            return error
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(len(workers))
    try:
        yield from threads.map(run, items)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()
