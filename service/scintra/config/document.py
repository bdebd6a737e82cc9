"""Read YAML as text, lists and mappings, remembering each value's line.

Nothing is typed here, because plain YAML would read the AE title NO as false and 0010 as 8.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import yaml

from scintra import limits
from scintra.errors import ConfigError

Location = tuple[str | int, ...]

_NO_BREAK_SPACES = "the file has no-break spaces, as web pages do: replace them with plain ones"
_HINTS = {
    "found character '\\t'": "indent with spaces, not tabs",
    "found character '`'": "remove the lines that start with ```",
    "while scanning an alias": 'put a value that starts with * in quotes, as in "*bone*"',
    "found undefined alias": 'put a value that starts with * in quotes, as in "*bone*"',
    "unknown escape character": "put a value with a backslash in single quotes",
    "mapping values are not allowed": "check the indentation, and quote a value that holds ': '",
    "could not find expected ':'": "write a space after the colon, as in port: 11112",
    "while parsing a block": "check the indentation of this line and the one above",
    "while parsing a flow": "check that each [ and { is closed",
    "position": "save the file as UTF-8",
}


@dataclass
class Document:
    name: str
    data: object = None
    _lines: dict[Location, int] = field(default_factory=dict)

    def place(self, location: Sequence[str | int]) -> str:
        """`file:line` of a value, or of the nearest thing around it that the file has."""
        found: Location = ()
        for step in location:
            if (*found, step) in self._lines:
                found = (*found, step)
        return f"{self.name}:{self._lines.get(found, 1)}"

    def _convert(self, node: yaml.Node, location: Location) -> object:
        self._lines.setdefault(location, node.start_mark.line + 1)
        if len(location) > limits.NESTING or len(self._lines) > limits.CONFIG_VALUES:
            raise ConfigError(f"{self.place(location)}: the file nests or repeats itself too much")
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*location, at)) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location)
        is_plain = isinstance(node, yaml.ScalarNode) and not node.style
        if is_plain and re.match(r"[\w-]+:\N{NO-BREAK SPACE}", node.value):
            raise ConfigError(f"{self.name}:{node.start_mark.line + 1}: {_NO_BREAK_SPACES}")
        return None if node.tag.endswith(":null") else node.value.strip()

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, object]:
        merged: dict[str, object] = {}
        own: dict[str, object] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise ConfigError(f"{self.name}:{line}: a key must be plain text; put it in quotes")
            key = key_node.value.strip()
            if key in own:
                raise ConfigError(
                    f"{self.name}:{line}: {key!r} is given twice, first on line "
                    f"{self._lines[*location, key]}; remove or rename one"
                )
            self._lines[*location, key] = line
            value = self._convert(value_node, (*location, key))
            if key != "<<":
                own[key] = value
                continue
            for part in reversed(value if isinstance(value, list) else [value]):
                if not isinstance(part, dict):
                    raise ConfigError(f"{self.name}:{line}: << needs a mapping, such as *defaults")
                merged |= part
        return merged | own


def read_document(source: bytes, name: str) -> Document:
    if len(source) > limits.CONFIG_BYTES:
        raise ConfigError(f"{name}: the file is over the limit of {limits.CONFIG_BYTES >> 20} MiB")
    document = Document(name)
    try:
        root = yaml.compose(source, yaml.SafeLoader)
    except RecursionError:
        raise ConfigError(f"{name}:1: the file nests too deeply") from None
    except yaml.YAMLError as error:
        raise ConfigError(_explain(error, source, name)) from None
    document.data = document._convert(root, ()) if root else None
    return document


def _explain(error: yaml.YAMLError, source: bytes, name: str) -> str:
    hint = next((f"; {fix}" for sign, fix in _HINTS.items() if sign in str(error)), "")
    if "\N{NO-BREAK SPACE}".encode() in source:
        hint = f"; {_NO_BREAK_SPACES}"
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"{name}:{error.problem_mark.line + 1}: this is not YAML: {error.problem}{hint}"
    line = source[: getattr(error, "position", 0)].count(b"\n") + 1
    return f"{name}:{line}: this line has a character that can't be read{hint}"
