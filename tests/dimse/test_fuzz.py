"""A short run of what benchmarks/fuzz_network.py does for minutes."""

import pytest

from tests.support.fuzzing import fuzzer


@pytest.mark.filterwarnings("ignore::UserWarning")  # pydicom's, about the damaged values
def test_damaged_pdus_and_commands_end_cleanly():
    with fuzzer() as play:
        for seed in range(200):
            play(seed)
