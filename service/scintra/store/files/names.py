"""The keys of new files. They use nothing that a sender wrote."""

import secrets
import time
from dataclasses import dataclass, field


def _new_stem() -> str:
    return f"{time.strftime('%Y-%m-%d/%H', time.gmtime())}/{secrets.token_hex(14)}"


@dataclass(frozen=True)
class NewKeys:
    """Keys to be used in order from 0. So one process can find the files that another has left."""

    stem: str = field(default_factory=_new_stem)

    def key(self, number: int) -> str:
        return f"{self.stem}{number:04x}.dcm"
