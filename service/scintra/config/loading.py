"""Find and load the configuration, and describe each fault with its file, line and likely fix."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from scintra import limits
from scintra.config.document import Location, read_document
from scintra.config.model import Config
from scintra.config.values import suggestion
from scintra.errors import ConfigError

DEFAULT_FILE = Path("scintra.yaml")

_EXPECTED = {
    "model_type": "keys and values, such as {key: value}",
    "dict_type": "keys and values, such as {key: value}",
    "tuple_type": "a list, such as [a, b] or lines that start with a dash",
    "string_type": "one piece of text",
    "path_type": "a path",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number, such as 2.5",
    "float_type": "a number, such as 2.5",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}


def template(name: str) -> bytes:
    return files("scintra.config").joinpath(f"{name}.yaml").read_bytes()


def starter_for(file: Path) -> bytes:
    """A config in /etc is a service's, which can write only to /var/lib/scintra."""
    starter = template("starter")
    if file.absolute().is_relative_to("/etc"):
        starter = starter.replace(
            b"scintra-data   # relative to this file;", b"/var/lib/scintra   #"
        )
        starter = starter.replace(b"scintra-results", b"/var/lib/scintra/results")
    return starter


def config_in_use(path: Path | None) -> Path | None:
    """The given file; else ./scintra.yaml; else None, for the built-in default."""
    return path or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)


def load_config(path: Path | None = None) -> Config:
    return parse_config(*_read(path))


def load_node_section(path: Path | None) -> Config:
    """That section alone, which says where the store is, even if the others have faults."""
    return parse_config(*_read(path), only="node")


def _read(path: Path | None) -> tuple[bytes, str, Path]:
    if not (path := config_in_use(path)):
        return template("default"), "the built-in config", Path.cwd()
    try:
        with path.open("rb") as file:
            source = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; `scintra init` writes a new config") from None
    return source, str(path), path.absolute().parent


def parse_config(source: bytes, name: str, folder: Path, *, only: str = "") -> Config:
    document = read_document(source, name)
    if document.data is None:
        raise ConfigError(f"{name}:1: the file is empty; `scintra init` writes a starter config")
    data = document.data
    if only and isinstance(data, dict):
        data = {key: value for key, value in data.items() if key.lower() == only}
    try:
        config = Config.model_validate(data, context={"folder": folder})
        faults = list(config.cross_section_faults())
    except ValidationError as error:
        faults = list(describe_faults(error, Config))
    if faults:
        lines = (f"{document.place(where)}: {_dotted(where)}{what}" for where, what in faults[:20])
        raise ConfigError("\n".join(lines))
    return config


def describe_faults(
    error: ValidationError, root: type[BaseModel]
) -> Iterator[tuple[Location, str]]:
    found = error.errors()
    for fault in found:
        where = fault["loc"]
        # A list whose only item is wrong is also reported as too short, which would mislead.
        inner = any(other["loc"][: len(where)] == where != other["loc"] for other in found)
        if not (fault["type"] == "too_short" and inner):
            yield tuple(step for step in where if step != "[key]"), _message(fault, root)


def _message(fault: ErrorDetails, root: type[BaseModel]) -> str:
    kind, given, where = fault["type"], fault["input"], fault["loc"]
    if kind == "extra_forbidden":
        return f"unknown key; {_fix_for_key(str(where[-1]), _section_at(root, where[:-1]), root)}"
    if kind == "missing":
        return "this is required; add it"
    if kind == "value_error":
        return str(fault["ctx"]["error"])
    if given is None:
        return "this has no value; give it one, or remove the line"
    if kind == "literal_error":
        choices = fault["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{given!r} is not allowed; {suggestion(str(given), choices)}"
    if kind in _EXPECTED:
        found = {"list": "a list", "dict": "keys and values"}.get(type(given).__name__, repr(given))
        return f"expected {_EXPECTED[kind]}, but found {found}"
    return fault["msg"].replace("Input should", "this must").replace("Tuple", "this list")


def _fix_for_key(key: str, section: type[BaseModel], root: type[BaseModel]) -> str:
    if ":" in key:
        return "write a space after the colon"
    if key[:1].isdigit():
        return "write numbers without commas, and several values as a list: [a, b]"
    offer = suggestion(key, _keys(section))
    sections = [name for name, model in _sections(root).items() if key in _keys(model)]
    return f"it belongs under {' or '.join(sections)}" if sections and "?" not in offer else offer


def _keys(section: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in section.model_fields.items()}


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _section_at(root: type[BaseModel], where: Location) -> type[BaseModel]:
    for step in where:
        root = _model_in(_keys(root).get(str(step))) or root
    return root


def _sections(root: type[BaseModel]) -> dict[str, type[BaseModel]]:
    found = {"the top level": root}
    pending = [root]
    while pending:
        for key, annotation in _keys(pending.pop()).items():
            if (model := _model_in(annotation)) and model not in found.values():
                found[key] = model
                pending.append(model)
    return found


def _dotted(where: Location) -> str:
    keys = [step for step in where if isinstance(step, str)]
    return f"{'.'.join(keys)}: " if keys else ""
