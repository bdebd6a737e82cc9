"""Put a label before a name, keeping the parts of the name that distinguish series."""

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

    def prefixed(self, name: str) -> str:
        """The label and then the name, which is shortened in the middle if necessary."""
        room = LONG_STRING - len(self.text) - 1
        rest = shortened(self._without_earlier_label(name), room, self.size_of)
        return f"{self.text} {rest}".strip(" ")

    def prefixed_if_it_fits(self, name: str, limit: int = LONG_STRING) -> str:
        """The label's short form and then the name, or only the name if both do not fit."""
        both = f"{_short_form(self.text)} {self._without_earlier_label(name)}"
        return both if name and self.size_of(both) <= limit else name

    def _without_earlier_label(self, name: str) -> str:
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
