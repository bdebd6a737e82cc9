import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import typer

from scintra.batch import run
from scintra.cli.batch import run_and_report
from scintra.config.recipe import Recipe


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def on_threads(monkeypatch, usual_umask):
    """Workers are threads, as Dask's can be. That spares each run the start of its processes."""

    def in_parallel(job, tasks, jobs):
        with ThreadPoolExecutor(jobs or 1) as threads:
            yield from threads.map(job, tasks)

    monkeypatch.setattr(run, "in_parallel", in_parallel)


@pytest.fixture
def reduce(on_threads, capsys):
    """Run the command in this process. Gives each file's report, or else the printed summary."""

    def reduce(source, out, as_json=True, **settings):
        recipe = Recipe.model_validate({"thin": {"fractions": [0.5]}} | settings)
        with suppress(typer.Exit):
            run_and_report(source, out, recipe, None, None, as_json)
        printed = capsys.readouterr().out
        return {e["file"]: e for e in json.loads(printed)["files"]} if as_json else printed

    return reduce
