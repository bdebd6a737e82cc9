"""Draw each scan beside its results, on grey scales that match."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from scintra.demo.run import Journey

_KEY = (
    "Generated phantoms. SIM is the scan with that share of the counts; DN is denoised.\n"
    "Each grey scale is matched to its scan's counts."
)


def draw_comparison(journeys: Sequence[Journey], path: Path) -> None:
    scans = [trip for trip in journeys if trip.results and trip.sent.Modality == "NM"]
    scans.sort(key=lambda trip: trip.sent.Columns / trip.sent.Rows)
    tall, *square = scans
    across = 1 + len(tall.results)
    figure = Figure(figsize=(across * 4.3, 9.4), layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=(1.1, 1))
    left, right = (figure.add_subfigure(halves[side]) for side in (0, 1))
    rows = [left.subplots(1, across), *right.subplots(len(square), across)]
    for trip, row in zip(scans, rows, strict=True):
        full = trip.sent.pixel_array.reshape(-1, trip.sent.Rows, trip.sent.Columns)
        shown = len(full) // 6
        black = np.percentile(full[shown], 99.8)
        for dataset, axes in zip([trip.sent, *trip.results], row, strict=True):
            frames = dataset.pixel_array.reshape(full.shape)
            image = frames[shown][110:-100] if trip is tall else frames[shown]
            axes.imshow(image, cmap="gray_r", vmin=0, vmax=black * frames.sum() / full.sum())
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_color("0.8")
            if trip is tall or trip is square[0]:
                label = dataset.SeriesDescription.removesuffix(trip.sent.SeriesDescription)
                axes.set_title(label.strip() or "Full counts")
        row[0].set_ylabel(trip.sent.SeriesDescription)
    left.supxlabel(_KEY, fontsize="medium", color="0.3")
    figure.savefig(path, dpi=100)
