"""Tell when an error comes from a limit of the machine or the process, and not from the object."""

import errno

from scintra.errors import NoRoomError, OverSizeLimitError


def is_temporary(error: BaseException) -> bool:
    """A full disk, a shortage, or object storage that is down. Each of these can end."""
    is_storage_down = isinstance(error, OSError) and error.errno == errno.EHOSTDOWN
    return is_disk_full(error) or is_shortage(error) or is_storage_down


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, NoRoomError) or (
        isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    )


def is_shortage(error: BaseException) -> bool:
    """There are no open files, processes or memory to spare, so any other work would fail too."""
    shortages = errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM
    return is_out_of_threads(error) or (isinstance(error, OSError) and error.errno in shortages)


def is_out_of_threads(error: BaseException) -> bool:
    """A limit on processes counts threads too. Python gives this error no type of its own."""
    return isinstance(error, RuntimeError) and error.args == ("can't start new thread",)


def is_over_system_size_limit(error: BaseException) -> bool:
    """As `ulimit -f` sets it. Smaller files can still be written."""
    is_too_large = isinstance(error, OSError) and error.errno == errno.EFBIG
    return is_too_large and not isinstance(error, OverSizeLimitError)
