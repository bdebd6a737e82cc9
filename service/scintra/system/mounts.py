"""Where file systems are mounted, and where one seems to be missing."""

import os
import re
from contextlib import suppress
from pathlib import Path


def mount_point_of(folder: Path) -> Path:
    mounted, real = _listed_in("/proc/self/mounts"), folder.resolve()
    return next(p for p in (real, *real.parents) if str(p) in mounted or os.path.ismount(p))


def looks_unmounted(folder: Path) -> bool:
    """Whether a folder lies where a share belongs: by /etc/fstab, or in an empty folder."""
    real, mount_point = folder.resolve(), mount_point_of(folder)
    below = [path for path in (real, *real.parents) if path.parent.is_relative_to(mount_point)]
    below = [path for path in below if path != mount_point]
    if _listed_in("/etc/fstab") & set(map(str, below)):
        return True
    nearest = next((path for path in below if path.exists()), real)
    return nearest != real and nearest.is_dir() and not any(nearest.iterdir())


def _listed_in(table: str) -> set[str]:
    """The second column of a table in the form of fstab(5), which writes spaces in octal."""
    with suppress(OSError):
        rows = (line.split() for line in os.fsdecode(Path(table).read_bytes()).splitlines())
        paths = (row[1] for row in rows if len(row) > 1 and not row[0].startswith("#"))
        return {re.sub(r"\\([0-7]{3})", lambda m: chr(int(m[1], 8)), path) for path in paths}
    return set()
