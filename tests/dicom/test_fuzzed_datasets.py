"""benchmarks/fuzz_datasets.py runs the same check for as long as you like."""

from collections import Counter

from tests.support.damaged_files import check_reading_and_writing, damaged_file


def test_a_damaged_file_is_refused_or_is_written_as_it_was_read():
    outcomes = Counter()
    for seed in range(600):
        try:
            outcomes[check_reading_and_writing(damaged_file(seed))] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert min(outcomes["read"], outcomes["refused"]) > 100
