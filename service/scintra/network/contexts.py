"""Choose presentation contexts so that nothing in an object is lost on the way."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import (
    NonPatientObjectStorageServiceClass,
    ServiceClass,
    StorageServiceClass,
)
from pynetdicom.sop_class import uid_to_service_class

from scintra.config.model import Right
from scintra.dicom import syntaxes

VERIFICATION = "1.2.840.10008.1.1"
MOST_CONTEXTS = 128

# Implicit VR loses the VRs of private attributes. Lossy syntaxes are for what exists in no other.
_RANKS: dict[str, int] = {
    **dict.fromkeys(syntaxes.LOSSLESS, 0),
    syntaxes.IMPLICIT: 1,
    syntaxes.BIG_ENDIAN: 2,
    **dict.fromkeys(syntaxes.LOSSY, 3),
}


@lru_cache(maxsize=1024)
def is_storage(sop_class: str) -> bool:
    """Unknown classes count, since stations send their private ones beside the images."""
    service = uid_to_service_class(sop_class)
    return service in (StorageServiceClass, NonPatientObjectStorageServiceClass, ServiceClass)


def supported_contexts(
    proposed: Iterable[PresentationContext], rights: Collection[Right]
) -> list[PresentationContext]:
    """For each proposed class that the caller may use, its syntaxes in our order of preference."""
    offers: dict[str, list[str]] = {}
    for context in proposed:
        sop_class = context.abstract_syntax
        if sop_class and (
            sop_class == VERIFICATION or ("store" in rights and is_storage(sop_class))
        ):
            known = [syntax for syntax in context.transfer_syntax if syntax in _RANKS]
            offers.setdefault(sop_class, []).extend(known)
    return [
        _context(sop_class, tuple(sorted(dict.fromkeys(offered), key=_RANKS.__getitem__)))
        for sop_class, offered in offers.items()
        if offered
    ]


def ways_to_send(stored_syntax: str) -> list[str]:
    """Transfer syntaxes for an object, best first: as it is stored, or else uncompressed."""
    return list(dict.fromkeys([stored_syntax, syntaxes.EXPLICIT, syntaxes.IMPLICIT]))


def proposals(kinds: Iterable[tuple[str, str]]) -> list[PresentationContext]:
    """Contexts for (class, stored syntax) pairs, as many of the first as fit in an association.

    Each has one syntax, so that the choice among those accepted stays ours.
    """
    wanted: dict[tuple[str, str], None] = {}
    for sop_class, stored in kinds:
        more = dict.fromkeys((sop_class, syntax) for syntax in ways_to_send(stored))
        if len(wanted | more) > MOST_CONTEXTS:
            break
        wanted |= more
    return [_context(sop_class, (syntax,)) for sop_class, syntax in wanted]


@lru_cache(maxsize=1024)
def _context(sop_class: str, transfer_syntaxes: tuple[str, ...]) -> PresentationContext:
    context = PresentationContext()
    context.abstract_syntax = sop_class
    context.transfer_syntax = list(transfer_syntaxes)
    return context
