import pytest

from tests.node.stateful.sequences import SCENARIOS, run_sequence

# Their scenarios are slow, or vary one that `make test` runs.
LONG_SEEDS = (3, 4, 5, 6, 8, 9, 10, 11, 12, 13)
SEEDS = [
    pytest.param(seed, marks=[pytest.mark.long] * (seed in LONG_SEEDS))
    for seed in range(len(SCENARIOS))
]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_node_keeps_its_promises_through_any_sequence(seed, tmp_path):
    run_sequence(seed, tmp_path)
