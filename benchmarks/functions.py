"""The Python functions on whole scans, once they are loaded."""

import numpy as np
from pydicom import dcmread

import scintra
from benchmarks.common import medians_in_turn, print_table
from tests.support.tools import real_file

SCANS = {
    "static, 128 KB": "mediso-flood.dcm",
    "whole body, 1 MB": "siemens-wholebody.dcm",
    "whole body, lossless JPEG": "ge-wholebody-jpeg-lossless.dcm",
    "SPECT, 12 MB": "lu177-tomo-6-windows.dcm",
}


def row(name: str) -> list[str]:
    path, rng = real_file(f"raw/{SCANS[name]}"), np.random.default_rng(0)
    alternatives = (
        lambda: scintra.reduce(dcmread(path), 0.5),
        lambda: rng.binomial(dcmread(path).pixel_array, 0.5),
    )
    ours, plain = medians_in_turn(alternatives, 11)
    return [name, f"{1000 * ours:.1f} ms", f"{1000 * plain:.1f} ms", f"{plain / ours:.1f}x"]


if __name__ == "__main__":
    headings = ("file", "`scintra.reduce`", "pydicom and numpy, pixels only", "speed-up")
    print_table("From a file to a reduced dataset", headings, map(row, SCANS))
