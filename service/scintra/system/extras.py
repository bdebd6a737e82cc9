"""Import what only some sites install."""

from importlib import import_module
from types import ModuleType

from scintra.errors import UsageError


def optional(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise UsageError(
            f'this needs {module}; in a clone of Scintra, run pip install ".[{extra}]"'
        ) from None
