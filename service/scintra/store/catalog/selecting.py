"""Select the columns that a class of rows needs, and build its rows from the answer."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from itertools import starmap
from typing import Any

from sqlalchemy import ColumnElement, Enum, Select, Table, null, select, type_coerce

from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.schema import expired_objects, objects


def columns_for(row_class: Any, *tables: Table, **given: ColumnElement[Any]) -> list[Any]:
    """In the order of the class's fields. Each is `given`, or is in the first table that has it."""

    def column_for(name: str) -> ColumnElement[Any]:
        column = given[name] if name in given else next(t.c[name] for t in tables if name in t.c)
        if enum := getattr(column, "info", {}).get("enum"):
            values = Enum(enum, native_enum=False, values_callable=lambda e: list(map(str, e)))
            return type_coerce(column, values).label(name)
        return column.label(name) if name in given else column

    return [column_for(field.name) for field in fields(row_class)]


def object_columns(table: Table) -> list[Any]:
    expired = table.c.get("expired", null())
    return columns_for(ObjectRow, table, state=table.c.fate, expired=expired)


def select_objects(table: Table) -> Select[*tuple[Any, ...]]:
    return OBJECTS if table is objects else EXPIRED_OBJECTS


def rows_from[R](row_class: Callable[..., R], answer: Iterable[Iterable[Any]]) -> list[R]:
    return list(starmap(row_class, answer))


def first_from[R](row_class: Callable[..., R], answer: Iterable[Iterable[Any]]) -> R | None:
    return next(iter(rows_from(row_class, answer)), None)


OBJECTS = select(*object_columns(objects))
EXPIRED_OBJECTS = select(*object_columns(expired_objects))
