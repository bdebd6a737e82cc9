"""Decide whether the node can commit to an instance, when several objects may share its UID."""

from collections.abc import Sequence
from typing import NamedTuple

from scintra.config.values import same_ae_title
from scintra.dimse.commitment_messages import CLASS_CONFLICT, NO_SUCH_INSTANCE, Reference
from scintra.dimse.exchange import PROCESSING_FAILURE
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.schema import ObjectState, Relation
from scintra.store.files.local import ObjectFiles


class CommitmentDecision(NamedTuple):
    failure: int  # 0 to commit
    to_keep: Sequence[ObjectRow] = ()


def is_being_compared(copies: Sequence[ObjectRow]) -> bool:
    """Until a worker has told a repeat from a conflict, no answer would be true."""
    return any(
        row.relation == Relation.UNCHECKED and row.fate == ObjectState.WAITING for row in copies
    )


def decide(
    reference: Reference, copies: Sequence[ObjectRow], request: ObjectRow, files: ObjectFiles
) -> CommitmentDecision:
    """The requester will delete its own copy, so judge what it sent, and not another's object."""
    theirs = [row for row in copies if same_ae_title(row.calling_ae or "", request.calling_ae)]
    meant = theirs or [row for row in copies if row.audience]
    if not meant:
        return CommitmentDecision(NO_SUCH_INSTANCE)
    sent = meant[-1]
    if sent.sop_class != reference.sop_class:
        return CommitmentDecision(CLASS_CONFLICT)
    versions = _versions_of(sent, copies)
    # What waits to be settled, or was settled against, can't be had back under its UID.
    standing = [
        row
        for row in versions
        if row.audience or (row.relation == Relation.KEPT and not row.replaced_by)
    ]
    to_read = {row.id: row for row in (*standing, sent)}.values()
    if not standing or any(files.fault_in(row.file, row.sha256) for row in to_read):
        return CommitmentDecision(PROCESSING_FAILURE)
    return CommitmentDecision(0, versions)


def _versions_of(sent: ObjectRow, copies: Sequence[ObjectRow]) -> list[ObjectRow]:
    """The rows that are joined to `sent` as repeats and corrections. `copies` are oldest first."""
    first_of: dict[int, int] = {}
    for row in copies:
        is_version = row.relation in (Relation.REPEAT, Relation.CORRECTION) and row.duplicate_of
        first_of[row.id] = (
            first_of.get(row.duplicate_of, row.duplicate_of) if is_version else row.id
        )
    return [row for row in copies if first_of[row.id] == first_of[sent.id]]
