"""The one way in which Scintra compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

import numba


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use and cache on disk. No fast-math, so all CPUs round the same way."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a service's user may have no folder that it can write to
        compiled.enable_caching()
    return cast(Callable[P, R], compiled)
