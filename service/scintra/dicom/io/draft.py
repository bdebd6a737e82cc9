"""Edit a copy of a dataset. The source does not change, nor does any element that isn't edited."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import cast

from pydicom import Dataset
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.sequence import Sequence as ItemSequence
from pydicom.tag import BaseTag
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, STR_VR, format_number_as_ds

from scintra.dicom.io import charsets
from scintra.dicom.io.attributes import (
    NUMBER_FORMATS,
    Element,
    Name,
    element,
    encodings_of,
    items,
    name_of,
    number_list,
    standard_vr,
    tag_of,
    vr_of,
)
from scintra.dicom.io.building import new_dataset
from scintra.dicom.io.encoding import Chunk, padded

_LARGEST = {"FL": 3.4e38}
_INTEGER_RANGES = {
    "IS": (-(2**31), 2**31 - 1),
    "SL": (-(2**31), 2**31 - 1),
    "UL": (0, 2**32 - 1),
    "SS": (-(2**15), 2**15 - 1),
    "US": (0, 2**16 - 1),
    "SV": (-(2**63), 2**63 - 1),
    "UV": (0, 2**64 - 1),
}


class Draft:
    def __init__(self, source: Dataset | None = None) -> None:
        self._elements: dict[BaseTag, Element] = dict(source.items()) if source else {}
        self.dataset = new_dataset(self._elements)  # shares the dict, and so shows each edit
        self.unreadable_names: list[
            str
        ] = []  # the names of attributes whose values could not be read
        if source is not None:
            implicit, little = source.original_encoding
            vars(self.dataset).update(
                _read_implicit=implicit,
                _read_little=little,
                _read_charset=encodings_of(source),
                is_undefined_length_sequence_item=source.is_undefined_length_sequence_item,
            )

    def use_character_set(self, name: str) -> None:
        """Set the character set of a new dataset. Call this before adding any text."""
        self.put_text("SpecificCharacterSet", name)
        self.dataset.set_original_encoding(None, None, encodings_of(self.dataset))

    def put_bytes(self, name: Name, vr: str, value: Chunk, length: int | None = None) -> None:
        tag = tag_of(name)
        before = self._elements.get(tag)
        if tag.is_private and before is not None and before.VR in (None, "UN"):
            vr = "UN"  # the sender gave no VR for it, so the result gives none either
        size = len(value) if length is None else length
        self._elements[tag] = RawDataElement(tag, vr, size, cast(bytes, value), 0, False, True)

    def put_text(self, name: Name, value: str, known_vr: str | None = None) -> None:
        vr = self._vr(name, known_vr)
        self.put_bytes(name, vr, padded(self._encoded(name, value, vr), vr))

    def size_of(self, value: str) -> int:
        """The bytes that a text takes in this dataset's character set."""
        if value.isascii():
            return len(value)
        return len(charsets.encode(value, encodings_of(self.dataset)))

    def put_numbers(
        self, name: Name, values: Sequence[float | None], known_vr: str | None = None
    ) -> None:
        """Store numbers in the attribute's VR, or nothing if they don't fit. None is a blank."""
        vr = self._vr(name, known_vr)
        largest = _LARGEST.get(vr, 1e308)
        lowest, highest = _INTEGER_RANGES.get(vr, (-largest, largest))
        if not all(value is None or lowest <= value <= highest for value in values):
            values = []
        elif vr in _INTEGER_RANGES:
            values = [None if value is None else round(value) for value in values]
        if layout := NUMBER_FORMATS.get(vr):
            self.put_bytes(name, vr, b"".join(layout.pack(value or 0) for value in values))
        else:
            self.put_text(name, "\\".join(map(_decimal, values)), vr)

    def put_items(self, name: Name, members: Iterable[Dataset]) -> None:
        tag = tag_of(name)
        undefined_length = getattr(self._elements.get(tag), "is_undefined_length", False)
        self._elements[tag] = DataElement(
            tag, "SQ", ItemSequence(members), None, undefined_length, already_converted=True
        )

    def append_items(self, name: Name, *members: Dataset) -> None:
        self.put_items(name, [*items(self.dataset, name), *members])

    def edit_items(
        self, name: Name, edit: Callable[[Draft], None], known_vr: str | None = None
    ) -> None:
        drafts = [Draft(item) for item in items(self.dataset, name, known_vr)]
        for draft in drafts:
            edit(draft)
            self.unreadable_names += draft.unreadable_names
        found = element(self.dataset, name)
        if drafts:
            self.put_items(name, (draft.dataset for draft in drafts))
        elif found is not None and found.value and vr_of(found, known_vr) != "SQ":
            self.clear_unreadable(name)

    def scale(
        self, name: Name, factor: float, known_vr: str | None = None, at_least: float = -math.inf
    ) -> None:
        """Multiply an attribute's values. One that is absent, empty or 0 stays as it is."""
        try:
            values = number_list(self.dataset, name, known_vr)
        except ValueError:
            self.clear_unreadable(name)
            return
        if any(values):
            scaled = [None if value is None else max(value * factor, at_least) for value in values]
            self.put_numbers(name, scaled, known_vr)

    def clear_unreadable(self, *names: Name) -> None:
        """Empty attributes that must change but can't be read: their old values would be wrong."""
        for name in names:
            self.unreadable_names.append(name_of(name))
            if (found := element(self.dataset, name)) is not None:
                vr = self._vr(name, None)
                self.put_bytes(name, vr if len(vr) == 2 else found.VR or "UN", b"")

    def remove(self, *names: Name) -> None:
        for name in names:
            self._elements.pop(tag_of(name), None)

    def _vr(self, name: Name, known_vr: str | None) -> str:
        """The standard's VR, whatever the sender wrote. A private attribute keeps its own."""
        tag = tag_of(name)
        found = self._elements.get(tag)
        if found is not None and tag.is_private:
            own = vr_of(found, known_vr)
            if own in STR_VR or own in NUMBER_FORMATS or not known_vr:
                return own
        vr = known_vr or standard_vr(tag)
        return vr_of(found) if found is not None and len(vr) > 2 else vr

    def _encoded(self, name: Name, value: str, vr: str) -> bytes:
        if value.isascii() or vr not in CUSTOMIZABLE_CHARSET_VR:
            return charsets.encode(value)
        sets = encodings_of(self.dataset)
        # Existing text keeps its bytes, even those that the character set does not define.
        old = getattr(element(self.dataset, name), "value", None)
        if isinstance(old, bytes) and (kept := re.sub(rb"^[\0 -~]+", b"", old.rstrip(b" \0"))):
            before, same, after = value.partition(charsets.decode(kept, sets, vr) or value)
            data = charsets.encode(before, sets, vr) + kept + charsets.encode(after, sets, vr)
            if same and charsets.decode(data, sets, vr) == value:
                return data
        return charsets.encode(value, sets, vr)


def new_item(**values: str | Sequence[Dataset]) -> Dataset:
    """A sequence item from keywords and ASCII text, or further items."""
    draft = Draft()
    for keyword, value in values.items():
        if isinstance(value, str):
            draft.put_text(keyword, value)
        else:
            draft.put_items(keyword, value)
    return draft.dataset


def _decimal(value: float | None) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        return str(value)
    short = f"{value:.10g}"
    return short if len(short) <= 16 else format_number_as_ds(value)
