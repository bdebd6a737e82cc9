"""Put a label in front of a name without losing what tells series apart."""

from dataclasses import dataclass

LONG_STRING = 64
SHORT_STRING = 16
# Follows the amount where less time was simulated. Without it, a label means less activity.
LESS_TIME = " time"


@dataclass(frozen=True)
class Label:
    text: str
    replaces: str = ""  # a label that names may start with already

    def leading(self, name: str) -> str:
        """The label always leads; the name is cut in the middle to fit."""
        return (
            f"{self.text} {shortened(self._bare(name), LONG_STRING - len(self.text) - 1)}".strip()
        )

    def if_it_fits(self, name: str, limit: int = LONG_STRING) -> str:
        choices = (f"{label} {self._bare(name)}" for label in _longest_first(self.text))
        return next((both for both in choices if name and len(both.encode()) <= limit), name)

    def _bare(self, name: str) -> str:
        found = (old for old in _longest_first(self.replaces) if f"{name} ".startswith(f"{old} "))
        return name.removeprefix(next(found, "")).strip()


def _longest_first(label: str) -> tuple[str, str]:
    return label, "".join(label.rsplit(LESS_TIME, 1))


def shortened(name: str, limit: int) -> str:
    """Keep the start and more of the end, where cameras put the bed position, phase or head."""
    # The standard counts characters, but many archives count bytes.
    kept = min(len(name), limit)
    candidate = name
    while len(candidate.encode()) > limit and kept > 2:
        start = (kept - 2) // 3
        candidate = f"{name[:start]}..{name[len(name) - (kept - 2 - start) :]}"
        kept -= 1
    return candidate
