"""Read attributes without disturbing them.

`dataset.Keyword` replaces the stored bytes by a parsed value, and a faulty or mistyped value does
not survive being written back. These functions parse a copy, and treat nonsense as absent.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from io import BytesIO
from struct import Struct
from typing import cast

from pydicom import Dataset
from pydicom.charset import decode_bytes, default_encoding
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.filereader import read_sequence
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, TEXT_VR_DELIMS

from scintra.dicom.budget import within_limits
from scintra.errors import UnreadableError

Element = DataElement | RawDataElement
Name = str | int

NUMBER_FORMATS: Mapping[str, Struct] = {
    vr: Struct("<" + code)
    for vr, code in zip(("US", "SS", "UL", "SL", "UV", "SV", "FL", "FD"), "HhIiQqfd", strict=True)
}
_SINGLE_TEXT = ("LT", "ST", "UT", "UR")


@cache
def _keyword_tag(keyword: str) -> BaseTag:
    return Tag(keyword)


def tag_of(name: Name) -> BaseTag:
    return _keyword_tag(name) if isinstance(name, str) else BaseTag(name)


def elements(dataset: Dataset) -> Iterator[Element]:
    """Each element as it is stored, in tag order."""
    return iter(sorted(dataset.values(), key=lambda found: int(found.tag)))


def element(dataset: Dataset, name: Name) -> Element | None:
    return cast(Element | None, dataset.get_item(tag_of(name), keep_deferred=True))


@lru_cache(maxsize=4096)
def standard_vr(tag: int) -> str:
    """The standard's VR for a tag, possibly a choice such as "US or SS"; UN if it has none."""
    if tag >> 16 & 1:
        return "LO" if 0x10 <= tag & 0xFFFF <= 0xFF else "UN"
    with suppress(KeyError):
        return dictionary_VR(tag)
    return "UN"


def vr_of(found: Element, known: str | None = None) -> str:
    """The element's own VR if it was sent with one, else the `known` one or the standard's."""
    if found.VR not in (None, "UN"):
        return str(found.VR)
    return known or standard_vr(found.tag)


def encodings_of(dataset: Dataset) -> list[str]:
    encodings = dataset.original_character_set or dataset._character_set
    return [encodings] if isinstance(encodings, str) else list(encodings)


def texts(dataset: Dataset, name: Name, known_vr: str | None = None) -> list[str]:
    """An attribute's values as text, without their padding; empty if it is absent or empty."""
    found = element(dataset, name)
    if found is None or found.value is None:
        return []
    vr, value = vr_of(found, known_vr), found.value
    if vr == "SQ":
        return []
    if not isinstance(value, bytes | memoryview):
        parts = value if isinstance(value, MultiValue | list | tuple) else [value]
        values = [str(part) for part in parts]
    elif layout := NUMBER_FORMATS.get(vr[:2]):
        whole = len(value) - len(value) % layout.size
        values = [str(number) for (number,) in layout.iter_unpack(value[:whole])]
    else:
        encodings = encodings_of(dataset) if vr in CUSTOMIZABLE_CHARSET_VR else [default_encoding]
        decoded = decode_bytes(bytes(value), encodings, TEXT_VR_DELIMS)
        values = [decoded] if vr in _SINGLE_TEXT else decoded.split("\\")
    values = [value.strip(" \0") for value in values]
    return [] if values == [""] else values


def text(dataset: Dataset, name: Name, known_vr: str | None = None) -> str:
    return "\\".join(texts(dataset, name, known_vr))


def codes(dataset: Dataset, name: Name) -> list[str]:
    """The values of a code string, in the upper case that the standard asks for."""
    return [value.upper() for value in texts(dataset, name)]


def numbers(dataset: Dataset, name: Name, known_vr: str | None = None) -> list[float]:
    """An attribute's values as numbers; empty unless each is a finite number."""
    try:
        values = [float(value) for value in texts(dataset, name, known_vr)]
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def integer(dataset: Dataset, name: Name) -> int | None:
    values = numbers(dataset, name)
    return int(values[0]) if values else None


def items(dataset: Dataset, name: Name, known_vr: str | None = None) -> list[Dataset]:
    """A sequence's items; empty if it is absent."""
    found = element(dataset, name)
    if found is None or not found.value or vr_of(found, known_vr) != "SQ":
        return []
    if not isinstance(found.value, bytes | memoryview):
        return list(found.value)
    implicit = found.VR != "SQ"
    little = not isinstance(found, RawDataElement) or found.is_little_endian
    with within_limits(BytesIO(found.value)) as stream:
        try:
            encodings = encodings_of(dataset)
            return list(read_sequence(stream, implicit, little, len(found.value), encodings))
        except Exception as error:  # pydicom raises a dozen unrelated types on damaged input
            raise UnreadableError(f"the sequence {found.tag} is damaged") from error


def private_blocks(dataset: Dataset) -> dict[tuple[int, str], int]:
    """For each (group, private creator), the tag of element 00 in the block that it reserves."""
    blocks: dict[tuple[int, str], int] = {}
    for tag in map(int, dataset.keys()):
        if tag & 0x10000 and 0x10 <= tag & 0xFFFF <= 0xFF:
            blocks.setdefault((tag >> 16, text(dataset, tag)), tag & 0xFFFF0000 | (tag & 0xFF) << 8)
    return blocks
