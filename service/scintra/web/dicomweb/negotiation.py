"""Choose the form in which objects and pixels are sent, from what a caller accepts (PS3.18 8.7)."""

from collections.abc import Iterator, Sequence

from pydicom import uid

from scintra.config.model import Peer
from scintra.dicom.io import syntaxes
from scintra.dicom.io.multipart import DICOM, MULTIPART, MediaType

OCTET_STREAM = "application/octet-stream"

# The media types of compressed frames (PS3.18 table 8.7.3-5).
FRAME_TYPES: dict[str, str] = {
    **dict.fromkeys(syntaxes.JPEG, "image/jpeg"),
    uid.RLELossless: "image/dicom-rle",
    **dict.fromkeys((uid.JPEGLSLossless, uid.JPEGLSNearLossless), "image/jls"),
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), "image/jp2"),
    **dict.fromkeys((uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), "image/jphc"),
}


def prefers_single_part(accepted: Sequence[MediaType], stored: str, peer: Peer) -> bool:
    """For the address of one instance, whose file may be the whole answer (PS3.18 10.4.4)."""
    for media_type in accepted:
        is_single = media_type.name == DICOM
        if object_syntaxes([media_type], stored, peer, is_single=is_single):
            return is_single
    return False


def object_syntaxes(
    accepted: Sequence[MediaType], stored: str, peer: Peer, *, is_single: bool
) -> list[str]:
    """The transfer syntaxes in which an object may be sent, best first."""
    own = [syntaxes.BY_NAME[name] for name in peer.syntaxes]
    found: list[str] = []
    for part_type, wanted in (_single_types if is_single else _part_types)(accepted):
        if not _includes(part_type, DICOM):
            continue
        if wanted == "*":
            found += stored, syntaxes.EXPLICIT, *own
        elif wanted:
            found.append(wanted)
        else:  # the default; lossy pixels would only grow
            found += stored if stored in syntaxes.LOSSY else syntaxes.EXPLICIT, syntaxes.EXPLICIT
    possible = (one for one in dict.fromkeys(found) if one == stored or one in syntaxes.WRITABLE)
    return [syntax for syntax in possible if syntax in own or not own]


def pixel_syntax(accepted: Sequence[MediaType], stored: str) -> str | None:
    """For frames and bulk data: the stored compression, or Explicit VR for uncompressed bytes."""
    compressed = FRAME_TYPES.get(stored)
    for part_type, wanted in _part_types(accepted):
        takes_bytes = _includes(part_type, OCTET_STREAM)
        if takes_bytes and wanted in ("", syntaxes.EXPLICIT):
            return syntaxes.EXPLICIT
        # Viewers ask for octet-stream in any transfer syntax, to get what is stored.
        takes_stored = compressed and (takes_bytes or _includes(part_type, compressed))
        if takes_stored and wanted in ("", "*", stored):
            return stored
        if takes_bytes and wanted == "*":
            return syntaxes.EXPLICIT
    return None


def _single_types(accepted: Sequence[MediaType]) -> Iterator[tuple[str, str]]:
    return ((one.name, one.parameters.get("transfer-syntax", "")) for one in accepted)


def _part_types(accepted: Sequence[MediaType]) -> Iterator[tuple[str, str]]:
    """Each accepted type of part, with its transfer syntax if one is given."""
    for media_type in accepted:
        if _includes(media_type.name, MULTIPART):
            part = MediaType.parse(media_type.parameters.get("type", "*/*"))
            parameters = {**part.parameters, **media_type.parameters}
            yield part.name.replace("/x-", "/"), parameters.get("transfer-syntax", "")


def _includes(media_range: str, name: str) -> bool:
    return media_range in (name, "*/*", f"{name.partition('/')[0]}/*")
