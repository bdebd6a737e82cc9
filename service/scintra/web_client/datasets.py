"""Read the data sets of an answer, in DICOM JSON (PS3.18 F.2) or XML (PS3.19 A.1)."""

import json
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from pydicom.datadict import tag_for_keyword

_NAME_GROUPS = "Alphabetic", "Ideographic", "Phonetic"


@dataclass(frozen=True)
class Attributes:
    """Forgiving of what servers write: a value that is not in the expected form is absent."""

    _by_tag: dict[str, Any]

    def text(self, keyword: str) -> str:
        return "\\".join(map(_as_text, self._values(keyword)))

    def number(self, keyword: str) -> int | None:
        written = self.text(keyword)
        return int(written) if written.isdecimal() and len(written) < 20 else None

    def items(self, keyword: str) -> list[Attributes]:
        return [Attributes(item) for item in self._values(keyword) if isinstance(item, dict)]

    def _values(self, keyword: str) -> list[Any]:
        tag = f"{tag_for_keyword(keyword):08X}"
        attribute = self._by_tag.get(tag, self._by_tag.get(tag.lower()))
        values = attribute.get("Value", []) if isinstance(attribute, dict) else []
        return values if isinstance(values, list) else [values]


def read_datasets(body: bytes) -> list[Attributes] | None:
    """None if the body holds something else, such as a web page or a message."""
    try:
        if body.lstrip().startswith(b"<"):
            root = ElementTree.fromstring(body.lstrip())
            return [Attributes(_from_xml(root))] if root.tag.endswith("NativeDicomModel") else None
        parsed = json.loads(_decoded(body))
    except ValueError, LookupError, RecursionError, ElementTree.ParseError:
        return None
    datasets = parsed if isinstance(parsed, list) else [parsed]
    return list(map(Attributes, datasets)) if all(map(_is_dataset, datasets)) else None


def _decoded(body: bytes) -> str:
    """JSON must be UTF-8, but some archives copy Latin-1 from their files into it."""
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        return body.decode("latin-1")


def _is_dataset(parsed: Any) -> bool:
    return isinstance(parsed, dict) and any(
        len(tag) == 8 and tag[0].isdigit() and isinstance(value, dict)
        for tag, value in parsed.items()
    )


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        value = "=".join(str(value.get(group) or "") for group in _NAME_GROUPS).rstrip("=")
    return "" if value is None else str(value).strip(" \0")


def _from_xml(dataset: ElementTree.Element) -> dict[str, Any]:
    def values(attribute: ElementTree.Element) -> list[Any]:
        return [_from_xml(one) if one.tag.endswith("Item") else one.text for one in attribute]

    return {attribute.get("tag", ""): {"Value": values(attribute)} for attribute in dataset}
