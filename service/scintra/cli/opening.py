"""Open the store of the node that a command is about."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from scintra.errors import ConfigError
from scintra.system.user import user_name

if TYPE_CHECKING:
    from scintra.admin import Administrator
    from scintra.config.model import Config
    from scintra.health.checks import Health
    from scintra.store.store import Store


@contextmanager
def opened(config_file: Path | None, *, create: bool = False) -> Iterator[tuple[Config, Store]]:
    from scintra.config.loading import load_config
    from scintra.store.store import Store

    config = load_config(config_file)
    with Store(config.node, create=create) as store:
        yield config, store


@contextmanager
def administrator(config_file: Path | None, *, create: bool = False) -> Iterator[Administrator]:
    """Acts under the name of whoever runs the command, with this machine as the address."""
    from scintra.admin import Administrator

    with opened(config_file, create=create) as (config, store):
        yield Administrator(store, config, user_name(), socket.gethostname())


@contextmanager
def opened_for_health(
    config_file: Path | None, *, bucket: bool
) -> Iterator[tuple[Config, Store, Health]]:
    """A node keeps running after a wrong edit to its config, so its health is still shown."""
    from scintra.config.loading import load_config
    from scintra.health.checks import check_from_command
    from scintra.store.store import Store

    try:
        config, fault = load_config(config_file), ""
    except ConfigError as error:
        if not (found := _config_of_running_node(config_file)):
            raise
        config, fault = found, str(error)
    with Store(config.node) as store:
        yield config, store, check_from_command(store, config, bucket=bucket, config_fault=fault)


def _config_of_running_node(config_file: Path | None) -> Config | None:
    from scintra.config.loading import load_node_section
    from scintra.store.folder_lock import folder_is_in_use

    with suppress(ConfigError):
        config = load_node_section(config_file)
        if folder_is_in_use(config.node.data_dir):
            return config
    return None
