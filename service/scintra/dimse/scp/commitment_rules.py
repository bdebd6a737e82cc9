"""Decide whether the node can commit to an instance, when several objects may share its UID."""

from collections.abc import Sequence
from typing import NamedTuple

from scintra.config.values import same_ae_title
from scintra.dimse.commitment_messages import CLASS_CONFLICT, NO_SUCH_INSTANCE, Reference
from scintra.dimse.exchange import PROCESSING_FAILURE
from scintra.store.catalog.rows import CommitmentRequestRow, ObjectRow
from scintra.store.catalog.states import ObjectState, Relation
from scintra.store.files.local import ObjectFiles


class CommitmentDecision(NamedTuple):
    failure_reason: int  # 0 to commit
    to_keep: Sequence[ObjectRow] = ()


def is_being_compared(copies: Sequence[ObjectRow]) -> bool:
    """No true answer is possible until a worker has found whether it is a repeat or a conflict."""
    return any(
        row.relation == Relation.UNCHECKED and row.state == ObjectState.WAITING for row in copies
    )


def decide(
    reference: Reference,
    copies: Sequence[ObjectRow],
    request: CommitmentRequestRow,
    files: ObjectFiles,
) -> CommitmentDecision:
    """The requester will delete its own copy, so check what it sent, not another's object."""
    from_requester = [
        row for row in copies if same_ae_title(row.calling_ae or "", request.calling_ae)
    ]
    candidates = from_requester or [row for row in copies if row.audience]
    if not candidates:
        return CommitmentDecision(NO_SUCH_INSTANCE)
    sent = candidates[-1]
    if sent.sop_class != reference.sop_class:
        return CommitmentDecision(CLASS_CONFLICT)
    versions = _versions_of(sent, copies)
    # A conflict that is not settled, or that was not kept, can't be retrieved by its UID.
    retrievable = [
        row
        for row in versions
        if row.audience or (row.relation == Relation.KEPT and not row.replaced_by)
    ]
    to_verify = {row.id: row for row in (*retrievable, sent)}.values()
    if not retrievable or any(files.fault_in(row.file, row.sha256) for row in to_verify):
        return CommitmentDecision(PROCESSING_FAILURE)
    return CommitmentDecision(0, versions)


def _versions_of(sent: ObjectRow, copies: Sequence[ObjectRow]) -> list[ObjectRow]:
    """The rows that are linked to `sent` as repeats and corrections. `copies` are oldest first."""
    first_of: dict[int, int] = {}
    for row in copies:
        if row.relation in (Relation.REPEAT, Relation.CORRECTION) and row.duplicate_of:
            first_of[row.id] = first_of.get(row.duplicate_of, row.duplicate_of)
        else:
            first_of[row.id] = row.id
    return [row for row in copies if first_of[row.id] == first_of[sent.id]]
