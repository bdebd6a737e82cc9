"""Keep each peer's queue with its system when the config gives that system a new name."""

from scintra.config.model import Config
from scintra.store.store import Store


def take_up(store: Store, config: Config) -> None:
    """Called at the start and at each reload, while no changed peer has work running."""


def follow_renames(store: Store, config: Config) -> None:
    """Called every few seconds, for work that was queued under a former name."""
