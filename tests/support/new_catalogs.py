"""Run the migrations once for all new SQLite catalogs, of which the tests make hundreds.

Each new one is then a copy of the first. A cold start, PostgreSQL and upgrades still run them.
"""

import sqlite3
from contextlib import closing
from functools import cache

from sqlalchemy import create_engine

from scintra.store.catalog import database


@cache
def copy_new_catalogs():
    """From now on, in this process and its forks."""
    upgrade, engine = database._upgrade, create_engine("sqlite://")
    with engine.connect() as first:
        upgrade(first, None, "the first catalog", True)
        content = first.connection.dbapi_connection.serialize()
    engine.dispose()

    def copy_or_upgrade(connection, found, name, allowed):
        if found or not allowed or not database.is_sqlite(connection):
            upgrade(connection, found, name, allowed)
            return
        with closing(sqlite3.connect(":memory:")) as source:
            source.deserialize(content)
            source.backup(connection.connection.dbapi_connection)

    database._upgrade = copy_or_upgrade
