"""Denoisers for Poisson counts: one file for each method. Arrays in, arrays out."""

from typing import Literal

Method = Literal["auto", "learned", "wavelet", "llmmse", "llmmse-recursive", "gaussian", "hanning"]
Motion = Literal["blocks", "pel-recursive", "none"]

# A method's version goes into derived UIDs. Raise it whenever the method's results change.
VERSIONS: dict[Method, int] = {
    "learned": 1,
    "wavelet": 1,
    "llmmse": 1,
    "llmmse-recursive": 1,
    "gaussian": 1,
    "hanning": 1,
}


def resolved(method: Method) -> Method:
    """`learned` measures best for every acquisition type, and passes the fidelity checks."""
    return "learned" if method == "auto" else method
