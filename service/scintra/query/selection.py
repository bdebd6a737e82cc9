"""Select the objects that a retrieval asks for, and those of them that may not be sent."""

from collections.abc import Sequence
from dataclasses import dataclass

from scintra.config.callers import Caller
from scintra.config.model import Config
from scintra.errors import RefusedError
from scintra.query.keys import UNIQUE_KEYS, Query
from scintra.query.one_patient import of_one_patient
from scintra.query.visibility import scope_of_caller, scope_of_destination
from scintra.store.catalog import search
from scintra.store.catalog.rows import ObjectRow
from scintra.store.store import Store


@dataclass(frozen=True)
class Selection:
    objects: Sequence[ObjectRow]  # all that match and that the caller may see
    withheld: Sequence[ObjectRow] = ()  # the destination may not have these


def select_objects(
    config: Config, store: Store, caller: Caller, query: Query, destination: str | None = None
) -> Selection:
    """`destination` is the peer that gets the objects, unless they go back in the response.

    Raises RefusedError if the level's unique key has no value, or if two patients match.
    """
    unique_keys = {k: v for k, v in query.keys.items() if v and k in UNIQUE_KEYS.values()}
    if (needed := UNIQUE_KEYS[query.level]) not in unique_keys:
        raise RefusedError(f"a retrieval at this level needs a {needed}")
    visible = search.instances(store, unique_keys, scope_of_caller(config, store, caller))
    objects = of_one_patient(visible, query)
    limit = scope_of_destination(config, store, destination) if destination else None
    if not (limit and limit.deidentified_for):
        return Selection(objects)
    allowed = {row.id for row in search.instances(store, unique_keys, limit)}
    return Selection(objects, withheld=[row for row in objects if row.id not in allowed])
