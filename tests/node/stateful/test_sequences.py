import pytest

from tests.node.stateful.sequences import SCENARIOS, run_sequence


@pytest.mark.parametrize("seed", range(len(SCENARIOS)))
def test_the_node_keeps_its_promises_through_any_sequence(seed, tmp_path):
    run_sequence(seed, tmp_path)
