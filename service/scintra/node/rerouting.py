"""Send a stored object through the rules again, or settle its conflict."""

from typing import Literal

from sqlalchemy import select

from scintra.config.model import Config
from scintra.dicom.reading import read_file
from scintra.errors import UsageError
from scintra.node.plan import matching_rules, read_plan, write_plan
from scintra.rules.matching import Arrival
from scintra.store import catalog, deliveries
from scintra.store.audit import Event, Subject
from scintra.store.schema import SETTLED, Audience, Fate, objects
from scintra.store.store import Store
from scintra.store.writer import Transaction

Keep = Literal["first", "both"]

_CAN_BE_ROUTED = (*SETTLED, Fate.FAILED)


def route_again(store: Store, config: Config, user: str, object_id: int) -> list[str]:
    """Apply today's rules, and return the names of those that match. No work is done twice."""
    with store.engine.connect() as connection:
        row = catalog.named_object(connection, object_id)
    if not row.fate:
        raise UsageError(f"object {object_id} is a result; route its source, {row.source_id}")
    arrival = Arrival(read_file(store.files.open(row.file)).dataset, row.called_ae, row.calling_ae)
    rules = matching_rules(config, arrival, ())
    names = [rule.name for rule in rules]

    def change(transaction: Transaction) -> None:
        now = catalog.named_object(transaction.connection, object_id)
        if now.fate not in _CAN_BE_ROUTED:
            state = "in conflict; settle that" if now.fate == Fate.CONFLICT else "still waiting"
            raise UsageError(f"object {object_id} is {state}")
        if rules:
            plan = write_plan(rules, read_plan(row.plan).senders)
            _queue(transaction, object_id, plan, is_repeat=bool(now.twin_id))
        about = Subject.of(row), row.peer
        transaction.audit(Event.ROUTED_AGAIN, *about, object=object_id, rules=names, user=user)

    store.writer.commit(change)
    return names


def settle(transaction: Transaction, user: str, object_id: int, keep: Keep) -> None:
    """Either way the later object stands alone from now on, and no file is deleted."""
    row = catalog.named_object(transaction.connection, object_id)
    if row.fate != Fate.CONFLICT:
        raise UsageError(f"object {object_id} is not in conflict")
    reason = "an administrator set it aside, as an earlier object has its SOP Instance UID"
    catalog.change_object(transaction, row.id, twin_id=None, fate=Fate.REFUSED, reason=reason)
    if keep == "both":
        _queue(transaction, row.id, row.plan, is_repeat=False)
        shown = select(objects).where(objects.c.sop_uid == row.sop_uid, objects.c.audience > "")
        if not transaction.connection.execute(shown).first():  # a query finds one for each UID
            catalog.change_object(transaction, row.id, audience=Audience.ORIGINALS)
    transaction.audit(Event.SETTLED, Subject.of(row), row.peer, object=row.id, keep=keep, user=user)


def _queue(transaction: Transaction, object_id: int, plan: str, *, is_repeat: bool) -> None:
    waiting = {"fate": Fate.WAITING, "reason": None, "attempts": 0}
    catalog.change_object(transaction, object_id, plan=plan, **waiting)
    if not is_repeat:
        deliveries.queue(transaction, object_id, read_plan(plan).originals_to, is_new=False)
