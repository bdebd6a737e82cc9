"""Put a label in front of a name without losing what tells series apart."""

import re
from collections.abc import Callable
from dataclasses import dataclass

LONG_STRING = 64
SHORT_STRING = 16
# Follows the amount where less time was simulated. Without it, a label means less activity.
LESS_TIME = " time"


@dataclass(frozen=True)
class Label:
    text: str
    replaces: str = ""  # a label that names may start with already
    size_of: Callable[[str], int] = len  # in bytes, in the object's character set

    def leading(self, name: str) -> str:
        """The label always leads; the name is cut in the middle to fit."""
        room = LONG_STRING - len(self.text) - 1
        return f"{self.text} {shortened(self._bare(name), room, self.size_of)}".strip(" ")

    def if_it_fits(self, name: str, limit: int = LONG_STRING) -> str:
        """For names with little room, so the label is in its short form."""
        both = f"{_short_form(self.text)} {self._bare(name)}"
        return both if name and self.size_of(both) <= limit else name

    def _bare(self, name: str) -> str:
        forms = (self.replaces, _short_form(self.replaces))
        earlier = next((form for form in forms if f"{name} ".startswith(f"{form} ")), "")
        return name.removeprefix(earlier).strip(" ")


def _short_form(label: str) -> str:
    return re.sub(f"{LESS_TIME}(?=( DN)?$)", "", label)


def shortened(name: str, limit: int, size_of: Callable[[str], int]) -> str:
    """Keep the start and more of the end, where cameras put the bed position, phase or head."""
    # The standard counts characters, but many archives count bytes.
    kept = max(min(len(name), limit), 3)
    candidate = name
    while size_of(candidate) > limit and kept > 2:
        start = (kept - 2) // 3
        candidate = f"{name[:start]}..{name[len(name) - (kept - 2 - start) :]}"
        kept -= 1
    return candidate
