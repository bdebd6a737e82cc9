"""A figure with its interval."""

from typing import NamedTuple


class Estimate(NamedTuple):
    """The interval is a 95% one. A figure is None if there are too few counts to bound it."""

    value: float | None
    low: float | None
    high: float | None

    def named(self, name: str) -> dict[str, float | None]:
        """As columns of a table."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}
