"""Who may use a file, so that what is made from it is open to nobody else."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_GROUP, _OTHERS = 0o070, 0o007


@dataclass(frozen=True)
class Access:
    """The most that may be allowed. The umask can take more away."""

    mode: int = 0o777
    group: int | None = None  # the one that the group's bits are meant for; None for any

    @classmethod
    def of(cls, source: Path, destination: Path) -> Access:
        """What `source` allows, given the folders on the way to it.

        Folders that `destination` is in too are left out, since they limit both in the same way.
        """
        source, destination = Path(os.path.realpath(source)), Path(os.path.realpath(destination))
        access = cls._of_path(source)
        for folder in source.parents:
            if destination.is_relative_to(folder):
                break
            parent = cls._of_path(folder)
            may_enter = (_GROUP if parent.mode & 0o010 else 0) | (
                _OTHERS if parent.mode & 0o001 else 0
            )
            access &= cls(0o700 | may_enter, parent.group)
        return access

    @classmethod
    def _of_path(cls, path: Path) -> Access:
        status = path.stat()
        mode = status.st_mode & (0o700 if _has_access_list(path) else 0o777) | 0o400
        # Outside the group, its members would count as others and gain what they were denied.
        return cls(mode & (0o770 | mode >> 3), status.st_gid)

    def __and__(self, other: Access) -> Access:
        """What both allow."""
        group = self.group if self._favours_group else other.group
        return Access(self.mode_for(group) & other.mode_for(group), group)

    def mode_for(self, group: int | None) -> int:
        """The mode for a file that belongs to `group`. Another group gets what others get."""
        if self.group in (None, group):
            return self.mode
        return self.mode & ~_GROUP | (self.mode & _OTHERS) << 3

    @property
    def _favours_group(self) -> bool:
        return self.group is not None and self.mode >> 3 & _OTHERS != self.mode & _OTHERS


OPEN = Access()


def narrow(path: Path, access: Access) -> None:
    """Take away what the group and others should not have."""
    status = path.stat()
    if excess := status.st_mode & (_GROUP | _OTHERS) & ~access.mode_for(status.st_gid):
        # FAT and some network shares have one mode for all their files, and refuse any other.
        with suppress(PermissionError):
            path.chmod(status.st_mode & 0o7777 & ~excess)


def _has_access_list(path: Path) -> bool:
    """With a POSIX access list, the mode no longer says who may read."""
    try:
        return "system.posix_acl_access" in os.listxattr(path)
    except AttributeError, OSError:  # the system or the file system has none
        return False
