"""The indices that a user asks for."""

import re
from dataclasses import dataclass
from enum import StrEnum

from scintra.config.values import suggestion
from scintra.errors import UsageError


class IndexKind(StrEnum):
    SPLIT = "split"
    GEOMETRIC_SPLIT = "geometric-split"
    TIME_TO_PEAK = "time-to-peak"
    HALF_TIME = "half-time"
    EJECTION_FRACTION = "ejection-fraction"


_TITLES = {
    IndexKind.SPLIT: "Split function",
    IndexKind.GEOMETRIC_SPLIT: "Split function by geometric mean",
    IndexKind.TIME_TO_PEAK: "Time to peak",
    IndexKind.HALF_TIME: "Half-time",
    IndexKind.EJECTION_FRACTION: "Ejection fraction",
}
_SPELLINGS = {kind.replace("-", ""): kind for kind in IndexKind} | {
    "splitfunction": IndexKind.SPLIT,
    "tmax": IndexKind.TIME_TO_PEAK,
    "ef": IndexKind.EJECTION_FRACTION,
}
_TIME = r"(\d+(?:[.,]\d+)?)\s*(s|sec|min)?"
_WINDOW = re.compile(rf"\s*{_TIME}\s*(?:-|\N{{EN DASH}}|to)\s*{_TIME}\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Index:
    kind: IndexKind
    regions: tuple[str, ...]
    window_s: tuple[float, float] | None = None  # from the start of the first frame

    @classmethod
    def parse(cls, argument: str) -> Index:
        """From KIND=REGION, KIND=REGION/REGION, or either with a window, as in @1-2.5min."""
        written, _, rest = argument.partition("=")
        if not (kind := _SPELLINGS.get(re.sub("[^a-z]", "", written.lower()))):
            raise UsageError(
                f"write the index {argument!r} as KIND=REGION, such as half-time=left@20-40min. "
                f"For KIND, {suggestion(written, map(str, IndexKind))}"
            )
        names, has_window, window = rest.partition("@")
        index = cls(
            kind,
            tuple(region_key(name) for name in names.split("/")),
            _window(window) if has_window else None,
        )
        sizes = (2,) if index.is_split else (1, 2) if kind is IndexKind.EJECTION_FRACTION else (1,)
        if not all(index.regions) or not len(set(index.regions)) == len(index.regions) in sizes:
            example = "two regions, as in {}=left/right" if index.is_split else "one, as in {}=left"
            raise UsageError(
                f"the index {argument!r} has wrong regions: give {example.format(kind)}"
            )
        return index

    @property
    def is_split(self) -> bool:
        return self.kind in (IndexKind.SPLIT, IndexKind.GEOMETRIC_SPLIT)

    @property
    def unit(self) -> str:
        return "min" if self.kind in (IndexKind.TIME_TO_PEAK, IndexKind.HALF_TIME) else "%"

    @property
    def title(self) -> str:
        regions = " and ".join(self.regions)
        regions = f"{self.regions[0]}'s share of {regions}" if self.is_split else regions
        return f"{_TITLES[self.kind]}: {regions}{self._window_text(', {:g} to {:g} {}')}"

    @property
    def scan_types(self) -> tuple[str, ...]:
        if self.window_s or self.unit == "min":
            return ("DYNAMIC",)
        return ("STATIC", "WHOLE BODY") if self.is_split else ("GATED",)

    def __str__(self) -> str:
        return f"{self.kind}={'/'.join(self.regions)}{self._window_text('@{:g}-{:g}{}')}"

    def _window_text(self, form: str) -> str:
        if not self.window_s:
            return ""
        in_minutes = not any(seconds % 15 for seconds in self.window_s)
        unit, seconds_in_unit = ("min", 60) if in_minutes else ("s", 1)
        return form.format(*(seconds / seconds_in_unit for seconds in self.window_s), unit)


def region_key(name: str) -> str:
    """Tables, file names and options can then spell one region in different cases."""
    return " ".join(name.split()).casefold()


def _window(written: str) -> tuple[float, float]:
    parts = _WINDOW.fullmatch(written)
    if not (parts and parts[4]):
        raise UsageError(f"write the time window {written!r} with its unit, as 1-2.5min or 60-150s")
    start, end = (
        float(number.replace(",", ".")) * (60 if unit.lower() == "min" else 1)
        for number, unit in ((parts[1], parts[2] or parts[4]), (parts[3], parts[4]))
    )
    if start >= end:
        raise UsageError(f"the time window {written!r} must end after it starts")
    return start, end
