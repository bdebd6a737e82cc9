"""The SOP Classes and transfer syntaxes to offer in a C-GET, since an archive may not convert."""

from collections.abc import Iterable

from pydicom import uid
from pynetdicom import StoragePresentationContexts

from scintra.dicom.io import syntaxes
from scintra.dimse.contexts import LITTLE_ENDIAN, MOST_CONTEXTS

Offer = list[tuple[str, list[str]]]  # for each context: its SOP class, and its syntaxes

_USUAL = (uid.NuclearMedicineImageStorage, uid.CTImageStorage, uid.SecondaryCaptureImageStorage)
_LESS_USUAL = (
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
    uid.PositronEmissionTomographyImageStorage,
    uid.EnhancedCTImageStorage,
    uid.MRImageStorage,
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
)
_OTHER_LOSSLESS = [syntax for syntax in syntaxes.LOSSLESS if syntax not in LITTLE_ENDIAN]


def _one_syntax_each(classes: Iterable[str]) -> Offer:
    """An archive accepts one syntax from each context, before it knows which it will need."""
    return [(sop_class, [syntax]) for sop_class in classes for syntax in _OTHER_LOSSLESS]


def offers() -> tuple[Offer, Offer]:
    """They don't all fit in one association. The second offer is for what the first can't bring."""
    listed = (str(context.abstract_syntax) for context in StoragePresentationContexts)
    classes = dict.fromkeys([*_USUAL, *_LESS_USUAL, *listed])
    # Of the rest, waveforms are the least likely in a study with NM.
    uncompressed = [
        (c, LITTLE_ENDIAN) for c in sorted(classes, key=lambda c: "Waveform" in uid.UID(c).name)
    ]
    first = uncompressed[: len(_USUAL)] + _one_syntax_each(_USUAL) + uncompressed[len(_USUAL) :]
    limit = MOST_CONTEXTS - 1  # one is for the C-GET itself
    return first[:limit], (_one_syntax_each(_LESS_USUAL) + first[limit:])[:limit]
