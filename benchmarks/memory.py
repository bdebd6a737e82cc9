"""The increase in the node's peak memory for a 100 MB object, summed over its processes."""

from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.common import print_table
from tests.support.dcmtk import storescp, storescu
from tests.support.node import HALF, RunningNode
from tests.support.objects import save, scan
from tests.support.tools import free_port


def peak_bytes(node: RunningNode) -> int:
    parent = psutil.Process(node.process.pid)
    reports = (Path(f"/proc/{p.pid}/status").read_text() for p in (parent, *parent.children()))
    return sum(int(report.split("VmHWM:")[1].split()[0]) * 1024 for report in reports)


def row(draw: str, fractions: list[float]) -> list[object]:
    large = scan(1, "DYNAMIC", NumberOfFrames=60 * 204)
    large.PixelData *= 204
    rules = [HALF | {"thin": {"fractions": fractions, "draw": draw}, "send_to": ["pacs"]}]
    with TemporaryDirectory() as temporary:
        folder, port, peaks = Path(temporary), free_port(), []
        with storescp(port, folder / "pacs"), RunningNode(folder, port, rules=rules) as node:
            for dataset in (scan(0, "DYNAMIC"), large):
                storescu(node.port, "-R", save(dataset, folder / "scan"))
                node.wait_until_idle()
                peaks.append(peak_bytes(node))
            assert node.delivery_states() == ["delivered"] * 2 * len(fractions)
    rise = peaks[1] - peaks[0]
    return [draw, len(fractions), f"{rise / 1e6:.0f} MB", f"{rise / len(large.PixelData):.1f}x"]


def main() -> None:
    eight = [0.02 * n for n in range(1, 9)]
    rows = [row("independent", [0.5]), *(row(d, eight) for d in ("independent", "nested", "split"))]
    print_table("Memory for a 100 MB object", ("draw", "fractions", "rise", "over its size"), rows)


if __name__ == "__main__":
    main()
