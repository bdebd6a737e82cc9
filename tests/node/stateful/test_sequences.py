import pytest

from tests.node.stateful.forked import start_launcher
from tests.node.stateful.sequences import STORIES, run_sequence


@pytest.fixture(scope="module")
def launcher():
    with start_launcher() as process:
        yield process


@pytest.mark.parametrize("seed", range(len(STORIES)))
def test_the_node_keeps_its_promises_through_any_sequence(seed, tmp_path, launcher):
    run_sequence(seed, tmp_path, launcher)
