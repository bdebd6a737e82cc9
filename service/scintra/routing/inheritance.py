"""What an object takes over from the earlier one whose place it takes: recipes and destinations."""

from collections.abc import Collection, Iterable, Iterator

from sqlalchemy import Connection

from scintra.config.model import Action, Config
from scintra.routing.plan import Plan, read_plan, still_allowed
from scintra.store.catalog import deliveries, object_rows, stories, versions
from scintra.store.catalog.audit_rows import ago
from scintra.store.catalog.repairs import CANCELLED
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.schema import DeliveryState, Relation

_ECHO_HOURS = 24  # a correction from a destination may be its answer to one sent this long ago


def went_to(connection: Connection, earlier: Collection[ObjectRow]) -> Action:
    """An action that sends an object wherever these were sent, or were about to be."""
    found = stories.deliveries_of(connection, [row.id for row in earlier])
    names = (d.destination for d in found if d.state != DeliveryState.CANCELLED)
    return Action(name="where the earlier one went", send_original_to=tuple(dict.fromkeys(names)))


def plan_after(connection: Connection, config: Config, row: ObjectRow, version: ObjectRow) -> Plan:
    """The row's own plan, and all that is still asked for the version whose place it takes."""
    asked = [
        action
        for earlier in versions.standing_for(connection, version)
        for action in _recipes_still_wanted(connection, earlier, version)
    ]
    plan = _inheriting(config, read_plan(row.plan), [*asked, went_to(connection, [version])])
    senders = dict.fromkeys([*plan.senders, *_earlier_correctors(connection, row, plan)])
    return plan.model_copy(update={"senders": tuple(senders)})


def plan_after_expired(
    connection: Connection, config: Config, row: ObjectRow, expired: ObjectRow
) -> Plan:
    """The row's own plan, and the recipes of the expired version's results that are still stored.

    The two can't be compared, so only making the results again shows whether they have changed.
    """
    results = [r for r in object_rows.results_of(connection, [expired.id]) if r.audience]
    asked = read_plan(expired.plan).all_actions if expired.plan and results else ()
    recipes = _recipes_to(asked, went_to(connection, results).send_original_to)
    return _inheriting(config, read_plan(row.plan), recipes)


def _inheriting(config: Config, plan: Plan, actions: Iterable[Action]) -> Plan:
    own = [action.model_copy(update={"send_original_to": ()}) for action in plan.actions]
    inherited = []
    for action in still_allowed(config, actions):
        if action not in own and action not in inherited:
            inherited.append(action)
    return plan.model_copy(update={"inherited": tuple(inherited)})


def _recipes_still_wanted(
    connection: Connection, earlier: ObjectRow, version: ObjectRow
) -> Iterable[Action]:
    """What an administrator has cancelled is not sent for a correction either."""
    found = [
        d for d in versions.deliveries_for(connection, earlier) if d.wanted_by in (None, earlier.id)
    ]
    if earlier.id < version.id and all(d.wanted_by != earlier.id for d in found):
        return ()  # the version took over this plan, when it came as a correction
    found = [d for d in found if d.source_id] or found  # with no results, it went on unchanged
    actions = read_plan(earlier.plan).all_actions
    wanted = {name for action in actions for name in action.send_to if earlier.reason != CANCELLED}
    wanted -= {d.destination for d in found if not deliveries.is_withdrawn(d)}
    wanted |= {d.destination for d in found if d.state != DeliveryState.CANCELLED}
    return _recipes_to(actions, wanted)


def _recipes_to(actions: Iterable[Action], destinations: Collection[str]) -> Iterator[Action]:
    """The actions that make results, for these destinations or only to be retrieved."""
    for action in actions:
        send_to = tuple(name for name in action.send_to if name in destinations)
        if action.derives and (send_to or not action.send_to):
            yield action.model_copy(update={"send_to": send_to, "send_original_to": ()})


def _earlier_correctors(connection: Connection, row: ObjectRow, plan: Plan) -> list[str]:
    """The senders of corrections that this object's sender was given a short while ago.

    An archive may alter whatever it forwards. With each turn that such an object takes, it is
    kept from one more archive, so it can't go round for ever.
    """
    corrections = {
        other.id: other
        for other in versions.with_uid(connection, row.sop_uid)
        if other.relation == Relation.CORRECTION
    }
    return [
        name
        for delivery in deliveries.of_objects(connection, corrections)
        if delivery.destination in plan.senders
        and (not delivery.last_attempt or delivery.last_attempt > ago(hours=_ECHO_HOURS))
        for name in read_plan(corrections[delivery.object_id].plan).senders
    ]
