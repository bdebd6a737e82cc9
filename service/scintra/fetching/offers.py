"""The classes and transfer syntaxes to offer in a C-GET, for an archive that sends as it stored."""

from collections.abc import Iterable

from pydicom import uid
from pynetdicom import StoragePresentationContexts

from scintra.dicom.io import syntaxes
from scintra.dimse.contexts import MOST_CONTEXTS

Offer = list[tuple[str, list[str]]]  # for each context: its SOP class, and its syntaxes

PLAIN: list[str] = [syntaxes.EXPLICIT, syntaxes.IMPLICIT]

_USUAL = (uid.NuclearMedicineImageStorage, uid.CTImageStorage, uid.SecondaryCaptureImageStorage)
_ALSO_SEEN = (
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
    uid.PositronEmissionTomographyImageStorage,
    uid.EnhancedCTImageStorage,
    uid.MRImageStorage,
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
)
_OTHER_LOSSLESS = [syntax for syntax in syntaxes.LOSSLESS if syntax not in PLAIN]


def _one_syntax_each(classes: Iterable[str]) -> Offer:
    """An archive accepts one syntax from each context, before it knows which it will need."""
    return [(sop_class, [syntax]) for sop_class in classes for syntax in _OTHER_LOSSLESS]


def offers() -> tuple[Offer, Offer]:
    """All don't fit in one association. The second offer is for what the first left behind."""
    listed = (str(context.abstract_syntax) for context in StoragePresentationContexts)
    classes = dict.fromkeys([*_USUAL, *_ALSO_SEEN, *listed])
    # Of the rest, waveforms are the least likely in a study with NM.
    plain = [(c, PLAIN) for c in sorted(classes, key=lambda c: "Waveform" in uid.UID(c).name)]
    first = plain[: len(_USUAL)] + _one_syntax_each(_USUAL) + plain[len(_USUAL) :]
    room = MOST_CONTEXTS - 1  # one is for the C-GET itself
    return first[:room], (_one_syntax_each(_ALSO_SEEN) + first[room:])[:room]
