"""Rescale the window and look-up tables for new pixel values, so the image looks the same."""

import math

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from scintra.dicom.io.attributes import codes, element, is_unreadable, items, numbers
from scintra.dicom.io.draft import Draft

_WINDOW = ("WindowCenter", "WindowWidth")
_PALETTES = [f"{part}PaletteColorLookupTable" for part in ("Red", "Green", "Blue", "Alpha")]
_MAX_ENTRIES = 2**16  # a descriptor gives this number as 0


def rescale_display(draft: Draft, factor: float, signed: bool) -> None:
    """Rescale for pixels that were multiplied by about `factor`. Unreadable values are removed."""
    _rescale_window(draft, factor)
    if factor != 1:
        _rescale_voi_tables(draft, factor, signed)
        _rescale_palette(draft, factor, signed)


def _rescale_window(draft: Draft, factor: float) -> None:
    if unreadable := [name for name in _WINDOW if is_unreadable(draft.dataset, name)]:
        draft.clear_unreadable(*unreadable)
        draft.remove(*_WINDOW, "WindowCenterWidthExplanation", "VOILUTFunction")
        return
    draft.scale("WindowCenter", factor)
    draft.scale("WindowWidth", factor, at_least=1)


def _rescale_voi_tables(draft: Draft, factor: float, signed: bool) -> None:
    tables = [Draft(item) for item in items(draft.dataset, "VOILUTSequence")]
    kept = [t.dataset for t in tables if _rescale_table(t, "LUT", factor, signed)]
    if len(kept) < len(tables):
        draft.clear_unreadable("VOILUTSequence")
    if kept:
        draft.put_items("VOILUTSequence", kept)
    else:
        draft.remove("VOILUTSequence")


def _rescale_palette(draft: Draft, factor: float, signed: bool) -> None:
    names = [name for name in _PALETTES if element(draft.dataset, f"{name}Descriptor") is not None]
    if not names:
        return
    draft.remove("PaletteColorLookupTableUID")  # this UID identifies the table before rescaling
    if all(_rescale_table(draft, name, factor, signed) for name in names):
        return
    draft.clear_unreadable("RedPaletteColorLookupTableData")
    for name in _PALETTES:
        draft.remove(f"{name}Descriptor", f"{name}Data", f"Segmented{name}Data")
    if codes(draft.dataset, "PhotometricInterpretation") == ["PALETTE COLOR"]:
        draft.put_text("PhotometricInterpretation", "MONOCHROME2")


def _rescale_table(draft: Draft, name: str, factor: float, signed: bool) -> bool:
    """False if the table can't be read. PS3.3 C.7.6.3.1.5 and C.11.2.1.1 give the layout."""
    descriptor = [int(value) % 2**16 for value in numbers(draft.dataset, f"{name}Descriptor")]
    if len(descriptor) != 3:
        return False
    size, first, bits = descriptor[0] or _MAX_ENTRIES, descriptor[1], descriptor[2]
    if (table := _entries(draft.dataset, f"{name}Data", size)) is None:
        return False
    first -= 2**16 if signed and first >= 2**15 else 0
    lowest, highest = (-(2**15), 2**15 - 1) if signed else (0, 2**16 - 1)
    new_first = min(max(math.floor(first * factor), lowest), highest)
    new_size = min(2 * math.ceil(size * max(factor, 1) / 2), _MAX_ENTRIES)
    old_values = np.rint((new_first + np.arange(new_size)) / factor).astype(np.int64)
    entries = table[np.clip(old_values - first, 0, size - 1)]
    words = (np.array([new_size, new_first, bits]) % 2**16).astype("<u2")
    draft.put_bytes(f"{name}Descriptor", "SS" if signed else "US", words.tobytes())
    draft.put_bytes(f"{name}Data", "OW", entries.tobytes())
    return True


def _entries(dataset: Dataset, name: str, size: int) -> NDArray[np.unsignedinteger] | None:
    found = element(dataset, name)
    data = found.value if found is not None else None
    if not isinstance(data, bytes):
        data = np.array([int(value) % 2**16 for value in numbers(dataset, name)], "<u2").tobytes()
    if len(data) == 2 * size:
        return np.frombuffer(data, "<u2")
    return np.frombuffer(data, np.uint8, size) if len(data) == size + size % 2 else None
