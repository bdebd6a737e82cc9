"""What an object inherits from the earlier one that it replaces: recipes and destinations."""

from collections.abc import Collection, Iterable, Iterator

from scintra.config.model import Action, Config
from scintra.routing.plan import Plan, read_plan, still_allowed
from scintra.store.catalog import deliveries, history, object_rows, versions
from scintra.store.catalog.reading import Reader
from scintra.store.catalog.repairs import CANCELLED
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.states import DeliveryState, Relation
from scintra.store.catalog.times import ago

_ROUND_TRIP_HOURS = 24  # a destination may return a correction, altered, this long after


def action_to_same_destinations(reader: Reader, earlier: Collection[ObjectRow]) -> Action:
    """An action that sends an object wherever these were sent, or were about to be."""
    found = history.deliveries_of(reader, [row.id for row in earlier])
    names = (d.destination for d in found if d.state != DeliveryState.CANCELLED)
    return Action(name="where the earlier one went", send_original_to=tuple(dict.fromkeys(names)))


def plan_replacing(reader: Reader, config: Config, row: ObjectRow, version: ObjectRow) -> Plan:
    """The row's own plan, and all that is still asked for the version that it replaces."""
    asked = [
        action
        for earlier in versions.with_repeats(reader, version)
        for action in _recipes_still_wanted(reader, earlier, version)
    ]
    plan = _with_inherited(
        config, read_plan(row.plan), [*asked, action_to_same_destinations(reader, [version])]
    )
    senders = dict.fromkeys([*plan.senders, *_senders_of_recent_corrections(reader, row, plan)])
    return plan.model_copy(update={"senders": tuple(senders)})


def plan_replacing_expired(
    reader: Reader, config: Config, row: ObjectRow, expired: ObjectRow
) -> Plan:
    """The row's own plan, and the recipes of the expired version's results that are still stored.

    The two can't be compared, so only making the results again shows whether they have changed.
    """
    results = [result for result in object_rows.results_of(reader, [expired.id]) if result.audience]
    asked = read_plan(expired.plan).all_actions if expired.plan and results else ()
    recipes = _recipes_for(asked, action_to_same_destinations(reader, results).send_original_to)
    return _with_inherited(config, read_plan(row.plan), recipes)


def _with_inherited(config: Config, plan: Plan, actions: Iterable[Action]) -> Plan:
    own = [action.model_copy(update={"send_original_to": ()}) for action in plan.actions]
    inherited = []
    for action in still_allowed(config, actions):
        if action not in own and action not in inherited:
            inherited.append(action)
    return plan.model_copy(update={"inherited": tuple(inherited)})


def _recipes_still_wanted(
    reader: Reader, earlier: ObjectRow, version: ObjectRow
) -> Iterable[Action]:
    """What an administrator has cancelled is not sent for a correction either."""
    found = [
        delivery
        for delivery in versions.deliveries_for(reader, earlier)
        if delivery.wanted_by in (None, earlier.id)
    ]
    if earlier.id < version.id and all(delivery.wanted_by != earlier.id for delivery in found):
        return ()  # the version inherited this plan, when it came as a correction
    # An object that has no results was sent unchanged, so its own deliveries count.
    found = [delivery for delivery in found if delivery.source_id] or found
    actions = read_plan(earlier.plan).all_actions
    wanted = {name for action in actions for name in action.send_to if earlier.reason != CANCELLED}
    wanted -= {d.destination for d in found if not deliveries.is_withdrawn(d)}
    wanted |= {d.destination for d in found if d.state != DeliveryState.CANCELLED}
    return _recipes_for(actions, wanted)


def _recipes_for(actions: Iterable[Action], destinations: Collection[str]) -> Iterator[Action]:
    """The actions that make results, for these destinations or only to be retrieved."""
    for action in actions:
        send_to = tuple(name for name in action.send_to if name in destinations)
        if action.derives and (send_to or not action.send_to):
            yield action.model_copy(update={"send_to": send_to, "send_original_to": ()})


def _senders_of_recent_corrections(reader: Reader, row: ObjectRow, plan: Plan) -> list[str]:
    """The senders of corrections that this object's sender was given a short while ago.

    An archive may alter whatever it forwards. Each time that such an object returns, one more
    archive is excluded from its destinations, so the loop must end.
    """
    corrections = {
        other.id: other
        for other in versions.with_uid(reader, row.sop_uid)
        if other.relation == Relation.CORRECTION
    }
    return [
        name
        for delivery in deliveries.of_objects(reader, corrections)
        if delivery.destination in plan.senders
        and (not delivery.last_attempt or delivery.last_attempt > ago(hours=_ROUND_TRIP_HOURS))
        for name in read_plan(corrections[delivery.object_id].plan).senders
    ]
