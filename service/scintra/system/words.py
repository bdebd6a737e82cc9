"""Numbers and times as people read them."""

from datetime import UTC, datetime


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def local_time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M:%S}"


def seconds_since(timestamp: str | None) -> float:
    now = datetime.now(UTC)
    return max((now - datetime.fromisoformat(timestamp)).total_seconds(), 0) if timestamp else 0
