"""What a batch loads before it starts."""

import sys

import pytest

from tests.support.tools import run


@pytest.mark.long
def test_only_the_workers_of_a_batch_load_numba():
    loaded = run(sys.executable, "-c", "import sys, scintra.cli.batch; print(*sys.modules)")
    assert "scintra.batch.planning" in loaded.stdout.split()
    assert "numba" not in loaded.stdout.split()
