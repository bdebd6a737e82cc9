"""Edit a copy of a dataset. The source, and every element that is not named, stays as it is."""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

from pydicom import Dataset
from pydicom.charset import convert_encodings, encode_string
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.tag import BaseTag
from pydicom.valuerep import format_number_as_ds

from scintra.dicom.attributes import (
    NUMBER_FORMATS,
    Element,
    Name,
    element,
    encodings_of,
    items,
    numbers,
    standard_vr,
    tag_of,
    vr_of,
)
from scintra.dicom.encoding import Chunk, padded

_WHOLE_RANGES = {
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
        self.dataset = Dataset(self._elements)  # shares the dict, and so shows each edit
        if source is not None:
            implicit, little = source.original_encoding
            self.dataset.set_original_encoding(implicit, little, encodings_of(source))
            self.dataset.is_undefined_length_sequence_item = (
                source.is_undefined_length_sequence_item
            )

    def use_character_set(self, name: str) -> None:
        """For a new dataset, before any text is put in it."""
        self.put_text("SpecificCharacterSet", name)
        self.dataset.set_original_encoding(None, None, convert_encodings(name))

    def put_bytes(self, name: Name, vr: str, value: Chunk, length: int | None = None) -> None:
        tag = tag_of(name)
        before = self._elements.get(tag)
        if tag.is_private and before is not None and before.VR in (None, "UN"):
            vr = "UN"  # the sender did not say, so neither do we
        size = len(value) if length is None else length
        self._elements[tag] = RawDataElement(tag, vr, size, cast(bytes, value), 0, False, True)

    def put_text(self, name: Name, value: str, known_vr: str | None = None) -> None:
        vr = self._vr(name, known_vr)
        if value.isascii():
            data = value.encode()
        else:
            data = encode_string(value, encodings_of(self.dataset))
        self.put_bytes(name, vr, padded(data, vr))

    def put_numbers(self, name: Name, values: Sequence[float], known_vr: str | None = None) -> None:
        """Store numbers in the attribute's VR, or nothing if they don't fit in it."""
        vr = self._vr(name, known_vr)
        if vr in _WHOLE_RANGES:
            lowest, highest = _WHOLE_RANGES[vr]
            fit = all(lowest <= value <= highest for value in values)
            values = [round(value) for value in values] if fit else []
        if layout := NUMBER_FORMATS.get(vr):
            self.put_bytes(name, vr, b"".join(map(layout.pack, values)))
        else:
            self.put_text(name, "\\".join(map(_decimal, values)), vr)

    def put_items(self, name: Name, members: Iterable[Dataset]) -> None:
        tag = tag_of(name)
        open_ended = getattr(self._elements.get(tag), "is_undefined_length", False)
        self._elements[tag] = DataElement(tag, "SQ", list(members), is_undefined_length=open_ended)

    def append_items(self, name: Name, *members: Dataset) -> None:
        self.put_items(name, [*items(self.dataset, name), *members])

    def edit_items(
        self, name: Name, edit: Callable[["Draft"], None], known_vr: str | None = None
    ) -> None:
        drafts = [Draft(item) for item in items(self.dataset, name, known_vr)]
        for draft in drafts:
            edit(draft)
        if drafts:
            self.put_items(name, (draft.dataset for draft in drafts))

    def scale(self, name: Name, factor: float, known_vr: str | None = None) -> None:
        """Multiply an attribute's values. One that is absent, empty or 0 stays as it is."""
        values = numbers(self.dataset, name, known_vr)
        if any(values):
            self.put_numbers(name, [value * factor for value in values], known_vr)

    def remove(self, *names: Name) -> None:
        for name in names:
            self._elements.pop(tag_of(name), None)

    def _vr(self, name: Name, known_vr: str | None) -> str:
        found = element(self.dataset, name)
        vr = vr_of(found, known_vr) if found is not None else None
        return vr if vr and len(vr) == 2 else known_vr or standard_vr(tag_of(name))


def new_item(**values: str | Sequence[Dataset]) -> Dataset:
    """A sequence item from keywords and ASCII text, or further items."""
    draft = Draft()
    for keyword, value in values.items():
        if isinstance(value, str):
            draft.put_text(keyword, value)
        else:
            draft.put_items(keyword, value)
    return draft.dataset


def _decimal(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    short = f"{value:.10g}"
    return short if len(short) <= 16 else format_number_as_ds(value)
