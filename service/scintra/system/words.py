"""Numbers, times and users' text, as people read them."""

from datetime import UTC, datetime


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def local_time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M:%S}"


def seconds_since(timestamp: str | None) -> float:
    now = datetime.now(UTC)
    return max((now - datetime.fromisoformat(timestamp)).total_seconds(), 0) if timestamp else 0


def printable(value: object) -> str:
    text = "" if value is None else str(value)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def spreadsheet_cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = printable(value)
    runs = isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if runs else text


def percent(fraction: float) -> str:
    return f"{fraction * 100:.6g}%"
