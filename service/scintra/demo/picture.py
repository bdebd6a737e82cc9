"""Draw each scan beside its results, on grey scales that match."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from scintra.demo.run import ScanWithResults

_CAPTION = (
    "Generated phantoms. SIM is the scan with that share of the counts; DN is denoised.\n"
    "Each grey scale is matched to its scan's counts."
)


def draw_comparison(all_scans: Sequence[ScanWithResults], path: Path) -> None:
    scans = [scan for scan in all_scans if scan.results and scan.sent.Modality == "NM"]
    scans.sort(key=lambda scan: scan.sent.Columns / scan.sent.Rows)
    tall, *square = scans
    columns = 1 + len(tall.results)
    figure = Figure(figsize=(columns * 4.3, 9.4), layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=(1.1, 1))
    left, right = (figure.add_subfigure(halves[side]) for side in (0, 1))
    rows = [left.subplots(1, columns), *right.subplots(len(square), columns)]
    for scan, row in zip(scans, rows, strict=True):
        full = scan.sent.pixel_array.reshape(-1, scan.sent.Rows, scan.sent.Columns)
        shown = len(full) // 6
        black = np.percentile(full[shown], 99.8)
        for dataset, axes in zip([scan.sent, *scan.results], row, strict=True):
            frames = dataset.pixel_array.reshape(full.shape)
            image = frames[shown][110:-100] if scan is tall else frames[shown]
            axes.imshow(image, cmap="gray_r", vmin=0, vmax=black * frames.sum() / full.sum())
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_color("0.8")
            if scan is tall or scan is square[0]:
                label = dataset.SeriesDescription.removesuffix(scan.sent.SeriesDescription)
                axes.set_title(label.strip() or "Full counts")
        row[0].set_ylabel(scan.sent.SeriesDescription)
    left.supxlabel(_CAPTION, fontsize="medium", color="0.3")
    figure.savefig(path, dpi=100)
