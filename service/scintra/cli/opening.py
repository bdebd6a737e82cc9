"""Open the store of the node that a command is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scintra.config.model import Config
    from scintra.store.store import Store


@contextmanager
def opened(config_file: Path | None, *, create: bool = False) -> Iterator[tuple["Config", "Store"]]:
    from sqlalchemy.exc import DBAPIError

    from scintra.config.loading import load_config
    from scintra.errors import ScintraError
    from scintra.store.store import Store
    from scintra.system.logs import describe_fault

    config = load_config(config_file)
    try:
        with Store(config.node, create=create) as store:
            yield config, store
    except DBAPIError as error:
        raise ScintraError(describe_fault(error)) from None
