"""Binomial thinning of arrays of counts (White and Lawson 2015, Phys Med Biol 60 N167)."""

import math
from collections.abc import Sequence
from typing import Literal

from scintra.errors import RefusedError

DrawMode = Literal["independent", "nested", "split"]

# Goes into every derived UID. Raise it whenever the same inputs would give other draws.
VERSION = 1


def check_fractions(fractions: Sequence[float], draw: DrawMode) -> None:
    if draw not in ("independent", "nested", "split"):
        raise RefusedError(f"draw must be independent, nested or split, not {draw!r}")
    if draw == "nested" and list(fractions) != sorted(fractions, reverse=True):
        raise RefusedError("nested fractions must run from the largest to the smallest")
    if draw == "split" and math.fsum(fractions) > 1 + 1e-9:
        raise RefusedError(
            f"a split can't give out {math.fsum(fractions):.1%} of the counts: "
            "its parts must add up to 100% or less"
        )
