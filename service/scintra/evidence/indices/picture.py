"""A scan's regions and curves, so that its user can check what was measured."""

from collections.abc import Sequence
from io import BytesIO
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scintra.dicom.nm.acquisition import Acquisition
from scintra.evidence.indices.curves import IndexOnScan
from scintra.evidence.scores.pictures import black_level
from scintra.evidence.scores.regions import Mask
from scintra.thinning.counts import Counts

_COLOURS = ("#0b6e75", "#c2570c", "#6d4aa8", "#b0261e", "#1a6b3c", "#8a6d00")
_PANEL_INCHES, _LEAST_DPI = 3.2, 110


def index_picture(scan: Acquisition, indices: Sequence[IndexOnScan]) -> bytes:
    views: dict[tuple[int, ...], dict[str, Mask]] = {}
    for each in (each for on_scan in indices for each in on_scan.views):
        views.setdefault(tuple(each.view.frames), {}).update(each.masks)
    colours = dict(zip(next(iter(views.values())), cycle(_COLOURS), strict=False))
    has_curves = scan.type in ("DYNAMIC", "GATED")
    widths = [1.0] * len(views) + [1.8] * has_curves
    figure = Figure((_PANEL_INCHES * sum(widths), _PANEL_INCHES), layout="constrained")
    panels = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    sides = [
        _draw_regions(axes, scan.counts[list(frames)].sum(0, np.int64), masks, colours)
        for (frames, masks), axes in zip(views.items(), panels, strict=False)
    ]
    if has_curves:
        _draw_curves(panels[-1], scan, indices, colours)
    dpi = max(_LEAST_DPI, max(sides) / (0.7 * _PANEL_INCHES))  # shrinking would smooth the image
    figure.savefig(buffer := BytesIO(), format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()


def _draw_regions(
    axes: Axes, image: Counts, masks: dict[str, Mask], colours: dict[str, str]
) -> int:
    """Shows the part around the regions, and returns its longer side in pixels."""
    rows, columns = image.shape
    inside = np.argwhere(np.any(list(masks.values()), axis=0))
    margin = max(int(np.ptp(inside, axis=0).max()) // 3, 12)
    top, left = (inside.min(0) - margin).clip(0)
    bottom, right = np.minimum(inside.max(0) + 1 + margin, image.shape)
    black, extent = black_level(image[None, top:bottom, left:right]), (0, columns, rows, 0)
    axes.imshow(image, "gray_r", vmin=0, vmax=black, extent=extent, interpolation="nearest")
    for name, mask in masks.items():
        y, x = np.arange(-1, rows + 1) + 0.5, np.arange(-1, columns + 1) + 0.5
        axes.contour(x, y, np.pad(mask, 1), [0.5], colors=colours[name], linewidths=1)
        row, column = np.argwhere(mask).min(0)
        axes.text(column, row - 0.5, name, color=colours[name], size=8, parse_math=False)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.tick_params(labelsize=7)
    return int(max(bottom - top, right - left))


def _draw_curves(
    axes: Axes, scan: Acquisition, indices: Sequence[IndexOnScan], colours: dict[str, str]
) -> None:
    drawn, axis = set(), indices[0].axis
    is_gated = scan.type == "GATED"
    minutes = (axis.starts_s + axis.durations_s / 2) / 60
    x = np.arange(len(minutes)) + 1 if is_gated else minutes
    seconds = axis.durations_s / (axis.durations_s.max() if is_gated else 1)
    for on_scan in indices:
        view = on_scan.views[0]
        curves = on_scan.net_curves(view, view.sums(scan.counts[view.view.frames]))
        for name, curve in zip(on_scan.index.regions, curves, strict=True):
            if name not in drawn:
                axes.plot(x, curve / seconds, ".-", color=colours[name], lw=0.8, ms=3)
                drawn.add(name)
        if window := on_scan.index.window_s:
            axes.axvspan(window[0] / 60, min(window[1] / 60, x[-1]), color="0.5", alpha=0.12, lw=0)
    axes.axhline(0, color="0.7", linewidth=0.8)
    axes.set(xlabel="gate" if is_gated else "minutes from the start of the scan")
    axes.set(ylabel="net counts" if is_gated else "net counts per second")
    axes.tick_params(labelsize=8)
