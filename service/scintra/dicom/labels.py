"""Put a label in front of a name without losing what tells series apart."""

from dataclasses import dataclass

LONG_STRING = 64
SHORT_STRING = 16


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
        both = f"{self.text} {self._bare(name)}"
        return both if name and len(both.encode()) <= limit else name

    def _bare(self, name: str) -> str:
        return f"{name} ".removeprefix(f"{self.replaces} ").strip()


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
