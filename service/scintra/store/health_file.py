"""The file in which a node leaves its own troubles, for commands to read."""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from scintra.system.troubles import Trouble

_FILE_BYTES = 32 * 1024


@dataclass(frozen=True)
class HealthFile:
    """It is overwritten in place, which needs neither free space nor the catalog."""

    node: str
    written: float  # seconds since 1970
    troubles: list[Trouble]
    # In the config that it runs with: whether each is asked for commitment.
    destinations: dict[str, bool] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        fields = asdict(self)
        fields["troubles"].sort(key=lambda trouble: not trouble["vital"])
        while len(text := json.dumps(fields)) > _FILE_BYTES and fields["troubles"]:
            fields["troubles"].pop()
        descriptor = os.open(_path_in(folder), os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, text.ljust(_FILE_BYTES).encode())
        finally:
            os.close(descriptor)

    @classmethod
    def read(cls, folder: Path) -> HealthFile | None:
        for _ in range(3):  # a read during a write may get a mixture of old and new
            with suppress(OSError, ValueError, TypeError, KeyError):
                fields = json.loads(_path_in(folder).read_bytes())
                found = [Trouble(**trouble) for trouble in fields["troubles"]]
                return cls(**fields | {"troubles": found})
            time.sleep(0.01)
        return None


def _path_in(folder: Path) -> Path:
    return folder / "health.json"
