"""Share files among worker processes."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import LifoQueue

from scintra.batch.job import reduce_file
from scintra.batch.report import Report
from scintra.batch.tree import Task
from scintra.config.recipe import Recipe
from scintra.errors import ScintraError
from scintra.system.worker import Worker


def run_batch(tasks: Sequence[Task], recipe: Recipe, jobs: int) -> Iterator[Report]:
    """Yield a report for each task, in order. One file's failure stops no other."""
    workers = [Worker() for _ in range(jobs)]
    idle: LifoQueue[Worker] = LifoQueue()
    for worker in workers:
        idle.put(worker)

    def run(task: Task) -> Report:
        worker = idle.get()
        try:
            return worker.call(reduce_file, task, recipe)
        except (ScintraError, OSError) as error:
            return Report(task.name, "failed", str(error))
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(jobs)
    try:
        yield from threads.map(run, tasks)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()
