"""`scintra.thin` compared with numpy's `Generator.binomial`, on one core, at half counts."""

import numpy as np
from pydicom import dcmread

import scintra
from benchmarks.common import median_seconds, print_table
from scintra.thinning.counts import Counts
from tests.support.tools import real_file


def measure(name: str, counts: Counts) -> list[str]:
    generator = np.random.default_rng(0)
    scintra.thin(counts, 0.5)
    ours = median_seconds(lambda: scintra.thin(counts, 0.5), 21)
    new_fraction = median_seconds(lambda: scintra.thin(counts, generator.uniform(0.4, 0.6)), 21)
    numpy = median_seconds(lambda: generator.binomial(counts, 0.5), 7)
    times = (f"{seconds * 1000:.2f} ms" for seconds in (numpy, ours))
    return [name, *times, f"{numpy / ours:.0f}x", f"{numpy / new_fraction:.0f}x"]


def main() -> None:
    def flood(level: float) -> Counts:
        return np.random.default_rng(1).poisson(level, (512, 512)).astype(np.uint16)

    inputs = {
        "flood, 512 x 512, 100 million counts": flood(1e8 / 512**2),
        "Lu-177 SPECT, 360 frames": dcmread(real_file("raw/lu177-tomo-6-windows.dcm")).pixel_array,
        "whole body, two heads": dcmread(real_file("raw/siemens-wholebody.dcm")).pixel_array,
        "30,000 counts a pixel": flood(30_000),
        "cardiac SPECT, 30 frames": dcmread(real_file("raw/cardiac-tomo.dcm")).pixel_array,
    }
    headings = ("input", "numpy", "Scintra", "speed-up", "at a fraction not used before")
    print_table("Thinning", headings, (measure(*entry) for entry in inputs.items()))


if __name__ == "__main__":
    main()
