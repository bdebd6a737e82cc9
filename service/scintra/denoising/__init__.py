"""Denoisers for Poisson counts: one file for each method. Arrays in, arrays out."""

from typing import Literal

Method = Literal["auto", "learned", "wavelet", "llmmse", "llmmse-recursive", "gaussian", "hanning"]
Motion = Literal["blocks", "pel-recursive", "none"]

# A method's version goes into derived UIDs. Raise it whenever the method's stored pixels change.
VERSIONS: dict[Method, int] = {
    "learned": 2,
    "wavelet": 2,
    "llmmse": 2,
    "llmmse-recursive": 2,
    "gaussian": 2,
    "hanning": 2,
}


def resolved(method: Method) -> Method:
    """`learned` measures best for every acquisition type, and passes the fidelity checks."""
    return "learned" if method == "auto" else method
