"""How long to wait before trying again: longer after each failure, with some randomness."""

import random

LONGEST_PAUSE_SECONDS = 15.0


def pause_after(failures: int) -> float:
    return random.uniform(0.5, 1) * min(0.125 * 2.0 ** min(failures, 10), LONGEST_PAUSE_SECONDS)
