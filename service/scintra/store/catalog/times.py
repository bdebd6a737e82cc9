"""Times, as the catalog stores them."""

from datetime import UTC, datetime, timedelta


def timestamp(moment: datetime | None = None) -> str:
    """UTC, in a form that sorts as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds")


def ago(**span: float) -> str:
    return timestamp(datetime.now(UTC) - timedelta(**span))
