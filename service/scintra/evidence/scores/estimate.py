"""A measured value with its confidence interval."""

from typing import NamedTuple


class Estimate(NamedTuple):
    """A value and its 95% interval. A field is None if there are too few counts to estimate it."""

    value: float | None
    low: float | None
    high: float | None

    def as_columns(self, name: str) -> dict[str, float | None]:
        """The table columns NAME, NAME_low and NAME_high."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}
