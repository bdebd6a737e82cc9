"""Binomial thinning (White and Lawson 2015, Phys Med Biol 60 N167). Arrays in, arrays out."""

from typing import Literal

DrawMode = Literal["independent", "nested", "split"]

# Goes into every derived UID. Raise it whenever the same inputs would give other draws.
VERSION = 1
