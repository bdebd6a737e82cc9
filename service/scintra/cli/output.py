"""Print users' text as text: never as markup, terminal codes or spreadsheet formulas."""

import json
import sys
from collections.abc import Iterable, Sequence

from scintra.system.words import printable


def say(line: str = "") -> None:
    print(printable(line))


def print_error(message: str) -> None:
    for line in message.split("\n"):
        print(f"scintra: {printable(line)}", file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns of whole numbers are set to the right. Piped, each row stays on one line."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    body = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        numeric = any(isinstance(row[index], int) for row in body)
        table.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in body:
        table.add_row(*(Text(f"{c:,}" if isinstance(c, int) else printable(c)) for c in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
