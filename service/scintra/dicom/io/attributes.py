"""Read attributes without changing the bytes that the dataset holds.

`dataset.Keyword` replaces the stored bytes by a parsed value, and an invalid value, or one with the
wrong VR, is then damaged when it is written. These functions parse a copy, and treat an invalid
value as absent.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from struct import Struct

from pydicom import Dataset
from pydicom.datadict import dictionary_description, dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.filereader import read_sequence
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, STR_VR

from scintra.dicom.io import charsets, regular
from scintra.dicom.io.building import new_dataset, shared_tag
from scintra.dicom.io.parse_limits import within_limits
from scintra.errors import UnreadableError

Element = DataElement | RawDataElement
Name = str | int

NUMBER_FORMATS: Mapping[str, Struct] = {
    vr: Struct("<" + code)
    for vr, code in zip(("US", "SS", "UL", "SL", "UV", "SV", "FL", "FD"), "HhIiQqfd", strict=True)
}
_SINGLE_TEXT = ("LT", "ST", "UT", "UR")
_SEVERAL_TEXTS = frozenset(map(str, STR_VR)).difference(_SINGLE_TEXT)
_IS_ONE_PLAIN_TEXT = re.compile(rb"[\0 -\[\]-~]*").fullmatch  # ASCII, without a backslash
# A camera that is set to another language may write a decimal comma.
_DECIMAL = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_CHARACTER_SET = shared_tag(0x00080005)
_ITEM_HEADERS = {True: Struct("<HHI"), False: Struct(">HHI")}  # by "is little endian"
_ITEM_START = b"\xfe\xff\x00\xe0"
_ITEM, _UNDEFINED_LENGTH = (0xFFFE, 0xE000), 0xFFFFFFFF


@lru_cache(maxsize=4096)
def tag_of(name: Name) -> BaseTag:
    return shared_tag(int(Tag(name) if isinstance(name, str) else name))


def name_of(name: Name) -> str:
    """The name and tag of an attribute, for use in messages."""
    tag = tag_of(name)
    with suppress(KeyError):
        return f"{dictionary_description(tag)} {tag}"
    return f"the {'private ' if tag.is_private else ''}attribute {tag}"


def elements(dataset: Dataset) -> Iterator[Element]:
    """Each element as it is stored, in tag order."""
    return iter([dataset._dict[tag] for tag in sorted(dataset._dict, key=int)])


def element(dataset: Dataset, name: Name) -> Element | None:
    return dataset._dict.get(tag_of(name))  # the same as `get_item`, but much faster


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
    """The codecs for the dataset's text. A sequence item has its parent's, if not its own."""
    if _CHARACTER_SET in dataset._dict:
        names = texts(dataset, _CHARACTER_SET)
    else:
        inherited = dataset.original_character_set or dataset._character_set
        names = [inherited] if isinstance(inherited, str) else list(inherited)
    return list(charsets.codecs_named(tuple(names)))


def _is_free_text(found: Element, vr: str) -> bool:
    """Whether Specific Character Set applies to the value."""
    return vr in CUSTOMIZABLE_CHARSET_VR or standard_vr(found.tag) in CUSTOMIZABLE_CHARSET_VR


def texts(dataset: Dataset, name: Name, known_vr: str | None = None) -> list[str]:
    """An attribute's values as text, without their padding; empty if it is absent or empty."""
    found = dataset._dict.get(tag_of(name))
    if found is None or (value := found.value) is None:
        return []
    vr = found.VR or vr_of(found, known_vr)
    if vr in _SEVERAL_TEXTS and type(value) is bytes and _IS_ONE_PLAIN_TEXT(value):  # most are
        return [plain] if (plain := value.decode().strip(" \0")) else []
    vr = vr_of(found, known_vr)
    if vr == "SQ":
        return []
    if not isinstance(value, bytes | memoryview):
        parts = value if isinstance(value, MultiValue | list | tuple) else [value]
        values = [str(part) for part in parts]
    elif layout := NUMBER_FORMATS.get(vr[:2]):
        whole = len(value) - len(value) % layout.size
        values = [str(number) for (number,) in layout.iter_unpack(value[:whole])]
    else:
        data = bytes(value)
        if charsets.is_plain(data) or found.tag == _CHARACTER_SET or not _is_free_text(found, vr):
            decoded = data.decode("latin-1")
        else:
            decoded = charsets.decode(data, encodings_of(dataset), vr)
        values = [decoded] if vr in _SINGLE_TEXT else decoded.split("\\")
    values = [value.strip(" \0") for value in values]
    return [] if values == [""] else values


def text(dataset: Dataset, name: Name, known_vr: str | None = None) -> str:
    return "\\".join(texts(dataset, name, known_vr))


def codes(dataset: Dataset, name: Name) -> list[str]:
    """The values of a code string, in the upper case that the standard asks for."""
    return [value.upper() for value in texts(dataset, name)]


def number_list(dataset: Dataset, name: Name, known_vr: str | None = None) -> list[float | None]:
    """Each value as a number, or None where it is blank. Raises ValueError if one is neither."""
    found = element(dataset, name)
    if found is None:
        return []
    vr = vr_of(found, known_vr)
    if isinstance(found.value, bytes) and (layout := NUMBER_FORMATS.get(vr[:2])):
        if len(found.value) % layout.size > 1 or len(found.value) == 1:
            raise ValueError("the wrong length for such numbers")
    elif vr == "SQ" and found.value:
        raise ValueError("a sequence")
    return [_number(value, vr) if value else None for value in texts(dataset, name, known_vr)]


def _number(value: str, vr: str) -> float:
    value = value.strip()
    if not value.isdecimal() and (
        not _DECIMAL.fullmatch(value) or (vr == "IS" and _THOUSANDS.fullmatch(value))
    ):
        raise ValueError("not a number, or one that can be read in two ways")
    if not math.isfinite(number := float(value.replace(",", "."))):
        raise ValueError("too large a number")
    return number


def numbers(dataset: Dataset, name: Name, known_vr: str | None = None) -> list[float]:
    """An attribute's numbers, without blanks; empty if it `is_unreadable`."""
    try:
        return [value for value in number_list(dataset, name, known_vr) if value is not None]
    except ValueError:
        return []


def is_unreadable(dataset: Dataset, name: Name, known_vr: str | None = None) -> bool:
    """Whether an attribute holds something that can't be read as numbers."""
    try:
        number_list(dataset, name, known_vr)
    except ValueError:
        return True
    return False


def integer(dataset: Dataset, name: Name) -> int | None:
    values = numbers(dataset, name)
    return int(values[0]) if values else None


def items(dataset: Dataset, name: Name, known_vr: str | None = None) -> list[Dataset]:
    """A sequence's items; empty if it is absent, or is not a sequence."""
    found = element(dataset, name)
    if found is None or not found.value:
        return []
    if not isinstance(found.value, bytes | memoryview):
        if found.VR != "SQ":
            return []
        encodings = encodings_of(dataset)
        return [_with_parent_encodings(item, encodings) for item in found.value]
    data = bytes(found.value)
    has_wrong_vr = (known_vr or standard_vr(found.tag)) == "SQ" and data.startswith(_ITEM_START)
    if vr_of(found, known_vr) != "SQ" and not has_wrong_vr:
        return []
    little = not isinstance(found, RawDataElement) or found.is_little_endian
    # The items of a UN value should have no VRs (PS3.5 6.2.2), but some archives leave them in.
    likely_implicit = found.VR != "SQ" and not (data[12:14].isalpha() and data[12:14].isupper())
    for implicit in (likely_implicit, not likely_implicit):
        if (members := _parse_items(data, implicit, little, encodings_of(dataset))) is not None:
            return members
    raise UnreadableError(f"{name_of(found.tag)} is a damaged sequence")


def _parse_items(
    data: bytes, implicit: bool, little: bool, encodings: list[str]
) -> list[Dataset] | None:
    """The items, or None if an item or value runs past the data. pydicom does not check that."""
    if little and (members := regular.read_items(data, implicit, encodings)) is not None:
        return members
    with within_limits(BytesIO(data)) as stream:
        try:
            members = list(read_sequence(stream, implicit, little, len(data), encodings))
        except Exception:  # noqa: BLE001 - pydicom raises a dozen unrelated types
            return None
    for item in members:
        start = item.seq_item_tell
        *tag, size = _ITEM_HEADERS[little].unpack_from(data, start)
        if tuple(tag) != _ITEM or len(data) - start < size != _UNDEFINED_LENGTH:
            return None
    return members if has_valid_structure(members) else None


def has_valid_structure(datasets: Iterable[Dataset]) -> bool:
    """False if pydicom has read damaged data as elements that could not be written again."""
    waiting = list(datasets)
    while waiting:
        for found in waiting.pop().values():
            if found.tag >> 16 == _ITEM[0]:
                return False
            if not isinstance(found, RawDataElement):
                waiting += found.value if found.VR == "SQ" else ()
            elif found.length != _UNDEFINED_LENGTH:
                if len(found.value or b"") < found.length:
                    return False
            elif found.value and not _is_encapsulated(found):
                return False
    return True


def _is_encapsulated(found: RawDataElement) -> bool:
    """Only sequences and encapsulated pixel data may have an undefined length (PS3.5 7.1)."""
    return (
        found.VR in (None, "OB", "OW", "OB or OW")
        and standard_vr(found.tag) in ("OB", "OB or OW", "UN")
        and (found.value or b"")[:4] == _ITEM_START
    )


def _with_parent_encodings(item: Dataset, encodings: list[str]) -> Dataset:
    """An item that pydicom has parsed, with its parent's character sets as Scintra reads them."""
    if _CHARACTER_SET in item._dict or encodings_of(item) == encodings:
        return item
    return new_dataset(item._dict, **vars(item) | {"_read_charset": encodings})


def private_blocks(dataset: Dataset) -> dict[tuple[int, str], int]:
    """For each (group, private creator), the tag of element 00 in the block that it reserves."""
    blocks: dict[tuple[int, str], int] = {}
    for tag in map(int, dataset.keys()):
        if tag & 0x1FF00 == 0x10000 and tag & 0xFF >= 0x10:
            blocks.setdefault((tag >> 16, text(dataset, tag)), tag & 0xFFFF0000 | (tag & 0xFF) << 8)
    return blocks
