"""The time to load each console page, with 10,000 and with 100,000 objects in the catalog.

The user is signed in, and the time includes writing the audit record. One object in twenty is
refused, and each of the others has a result that was delivered. To fill the catalog, the rows of
100 received objects are copied with new patients and UIDs. No page lists files, so no files are
copied.
"""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import median_seconds, print_table
from scintra.store.catalog.schema import audit, deliveries, objects
from tests.support.browser import Web, add_user
from tests.support.node import RunningNode
from tests.support.objects import scan
from tests.support.peers import ScriptedPacs, send

PAGES = {
    "overview": "",
    "studies": "studies",
    "search by name": "studies?q=phantom+0042",
    "search by patient ID": "studies?q=PHANTOM0042",
    "study": "studies/2",
    "object": "objects/2",
    "image": "objects/2/frames/1",
    "problems": "problems",
    "rules": "rules",
    "peers": "peers",
    "audit trail": "audit",
    "a patient's audit trail": "audit?patient_id=PHANTOM0042",
}
_NUMBER_COLUMNS = ("id", "source_id", "object_id", "number")
_TEXT_COLUMNS = ("patient_id", "name_key", "study_uid", "source_study_uid", "series_uid", "sop_uid")


def copy_rows(node: RunningNode, copies: range) -> None:
    with closing(sqlite3.connect(node.data / "catalog.sqlite")) as catalog, catalog:
        for table in (objects, deliveries, audit):
            values = (
                f"{name} + :copy * 10000"
                if name in _NUMBER_COLUMNS
                else f":copy || {name}"
                if name in _TEXT_COLUMNS
                else name
                for name in (column.name for column in table.c)
            )
            names, (key,) = ", ".join(table.c.keys()), table.primary_key
            statement = (
                f"INSERT INTO {table.name} ({names}) SELECT {', '.join(values)} "
                f"FROM {table.name} WHERE {key.name} < 10000"
            )
            catalog.executemany(statement, ({"copy": n} for n in copies))


def milliseconds(web: Web, path: str) -> float:
    answer = web.get(path)  # a search is redirected to an address without its words
    assert (answer.status, answer.url.partition("?")[0]) == (200, path.partition("?")[0])
    return 1000 * median_seconds(partial(web.get, path), 31)


def main() -> None:
    with (
        TemporaryDirectory() as folder,
        ScriptedPacs() as pacs,
        RunningNode(Path(folder), pacs.port, console={"port": 0}) as node,
    ):
        corrections = ["DECY", *["UNIF"] * 19] * 5
        send(node.port, *(scan(n, CorrectedImage=c) for n, c in enumerate(corrections)))
        node.wait_until_idle()
        copy_rows(node, range(1, 52))
        add_user(node, "ada", "administrator")
        (web := Web(node.console)).sign_in("ada")
        small = {name: milliseconds(web, path) for name, path in PAGES.items()}
        copy_rows(node, range(53, 514))
        large = {name: milliseconds(web, path) for name, path in PAGES.items()}
    rows = (
        [n, f"{small[n]:.1f} ms", f"{large[n]:.1f} ms", f"{large[n] / small[n]:.2f}x"]
        for n in PAGES
    )
    print_table("Console pages", ("page", "10,000 objects", "100,000 objects", "ratio"), rows)


if __name__ == "__main__":
    main()
