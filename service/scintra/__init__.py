"""Scintra simulates nuclear-medicine scans made with less activity or less time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scintra.errors import RefusedError, ScintraError
from scintra.version import __version__

if TYPE_CHECKING:
    from scintra.denoising.dose_simulation import simulate_dose
    from scintra.denoising.methods import denoise
    from scintra.pipeline.datasets import reduce
    from scintra.pipeline.reconstruct import reconstruct
    from scintra.thinning.draws import thin, thin_several

__all__ = [
    "RefusedError",
    "ScintraError",
    "__version__",
    "denoise",
    "reconstruct",
    "reduce",
    "simulate_dose",
    "thin",
    "thin_several",
]

# Loaded on first use, so that the command line starts without numba and pydicom.
_HOMES = {
    "denoise": "scintra.denoising.methods",
    "simulate_dose": "scintra.denoising.dose_simulation",
    "reconstruct": "scintra.pipeline.reconstruct",
    "reduce": "scintra.pipeline.datasets",
    "thin": "scintra.thinning.draws",
    "thin_several": "scintra.thinning.draws",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scintra' has no attribute {name!r}")
    globals()[name] = function = getattr(import_module(_HOMES[name]), name)
    return function
