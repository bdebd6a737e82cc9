"""Put a label in front of a name without losing what tells series apart."""

LONG_STRING = 64
SHORT_STRING = 16


def labelled(label: str, name: str, limit: int = LONG_STRING) -> str:
    """The label always leads; the name is cut in the middle to fit."""
    return f"{label} {shortened(name, limit - len(label) - 1)}".rstrip()


def labelled_if_it_fits(label: str, name: str, limit: int) -> str:
    both = f"{label} {name}"
    return both if name and len(both.encode()) <= limit else name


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
