"""Targets, fewer views, X-ray doses, denoisers, slices and studies, through each interface.

Python goes from a file to a result in memory, and a command from its start to its exit. The node
is already running: its time is from the start of storescu until the destination has every result,
or that of the console's request. Each figure is the best of three runs, since each process's first
run loads or compiles code. `python -m benchmarks.features cpu` gives all processes' CPU time.
"""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from pydicom import dcmread
from pydicom.uid import generate_uid

import scintra
from benchmarks.cohort import write_cohort
from benchmarks.common import print_table
from scintra.phantoms.datasets import nm_object
from scintra.phantoms.studies import study_of
from scintra.phantoms.xray_run import XrayRun
from tests.support import tools
from tests.support.dcmtk import storescp, storescu
from tests.support.node import RunningNode
from tests.support.objects import changed, save
from tests.support.protocols import injection, table
from tests.support.web import Web, add_user
from tests.support.xray import xa

STATIC, CARDIAC, LU177 = "static, 128 KB", "SPECT, 30 of 64²", "SPECT, 360 of 128²"
BONE, SHORT_RUN, LONG_RUN = "SPECT, 60 of 128²", "run, 8 of 256²", "run, 16 of 512²"
COHORTS = 2, 10  # whole-body scans
REPEATS = 3


@dataclass(frozen=True)
class Feature:
    name: str
    inputs: tuple[str, str]  # a small one and a large one
    python: Callable[[Any], object]  # takes a dataset
    command: str  # with no IN and OUT
    recipe: dict[str, Any]
    results: int = 1


def features(patients: Path) -> list[Feature]:
    def denoising(name: str, method: str, motion: str = "blocks") -> Feature:
        return Feature(
            name,
            (CARDIAC, BONE),
            lambda scan: scintra.denoise(scan.pixel_array, method, motion=motion),
            f"denoise --method {method} --motion {motion}",
            {"denoise": {"method": method, "motion": motion}},
        )

    return [
        Feature(
            "3MBq/kg",
            (STATIC, LU177),
            partial(scintra.reduce, target="3MBq/kg", patients=patients),
            f"reduce --target 3MBq/kg --patients {patients.name}",
            {"thin": {"targets": ["3MBq/kg"], "patients": str(patients)}},
        ),
        Feature(
            "every second view",
            (CARDIAC, LU177),
            partial(scintra.reduce, view_step=2),
            "reduce --view-step 2",
            {"thin": {"view_step": 2}},
        ),
        Feature(
            "X-ray dose",
            (SHORT_RUN, LONG_RUN),
            partial(scintra.reduce, xray_dose=0.25),
            "reduce --xray-dose 25%",
            {"xray": {"doses": [0.25]}},
        ),
        Feature(
            "X-ray dose, denoised",
            (SHORT_RUN, LONG_RUN),
            partial(scintra.reduce, xray_dose=0.25, denoise="auto"),
            "reduce --xray-dose 25% --denoise auto",
            {"xray": {"doses": [0.25]}, "denoise": "auto"},
            results=2,
        ),
        denoising("`auto`", "auto"),
        denoising("`nonlinear`", "nonlinear"),
        denoising("`llmmse`, `joint` motion", "llmmse", "joint"),
    ]


def write_inputs(folder: Path) -> dict[str, Path]:
    """For the scans that get a target, only the table of patients has a weight and an activity."""
    real = {
        STATIC: "raw/mediso-flood.dcm",
        CARDIAC: "raw/cardiac-tomo.dcm",
        LU177: "raw/lu177-tomo-6-windows.dcm",
    }
    scans = {name: dcmread(tools.real_file(file)) for name, file in real.items()}
    study = study_of("TOMO")
    scans[BONE] = nm_object(replace(study, expected=study.expected[:1]))  # one energy window
    scans[SHORT_RUN] = xa(frames=XrayRun(frames=8, size=256).acquire())
    scans[LONG_RUN] = xa(frames=XrayRun(frames=16, size=512).acquire())
    for name in (STATIC, LU177):
        changed(scans[name], PatientID="P1", PatientName="Phantom", StudyDate="", **injection(0))
    return {name: save(scan, folder / f"{n}.dcm") for n, (name, scan) in enumerate(scans.items())}


def cpu_seconds() -> float:
    """Of this process and all that it started, to the kernel's tick of 10 ms."""
    total = time.process_time() + sum(psutil.Process().cpu_times()[2:4])
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


class Interfaces:
    def __init__(self, node: RunningNode, clock: Callable[[], float]) -> None:
        self._node, self._clock, self._numbers = node, clock, itertools.count()
        self._arrived = node.folder / "arrived"
        self._web = Web(node.console)
        self._web.sign_in("ada")

    def python(self, function: Callable[[Any], object], file: Path) -> str:
        return self._timed(lambda: lambda: function(dcmread(file)))

    def command(self, line: str, source: Path) -> str:
        def run() -> None:
            name, *options = line.split()
            out = f"out{next(self._numbers)}"
            done = tools.scintra(name, source, out, *options, cwd=self._node.folder)
            assert done.returncode == 0, done.stdout + done.stderr

        return self._timed(lambda: run)

    def node(self, title: str, file: Path, results: int) -> str:
        def send(copy: Path, total: int) -> None:
            assert storescu(self._node.port, "-R", copy, called=title).returncode == 0
            tools.wait_for(lambda: len(list(self._arrived.iterdir())) == total, every=0.002)

        def prepare() -> Callable[[], None]:
            self._node.wait_until_idle()
            return partial(send, self._new_copy(file), len(list(self._arrived.iterdir())) + results)

        return self._timed(prepare)

    def console(self, file: Path) -> str:
        def ask(number: int) -> None:
            assert self._web.get(f"objects/{number}/slices").status == 200

        def prepare() -> Callable[[], None]:
            assert storescu(self._node.port, self._new_copy(file), called="SCINTRA").returncode == 0
            return partial(ask, *self._node.column("max(id) FROM objects"))

        return self._timed(prepare)

    def _new_copy(self, file: Path) -> Path:
        """With a UID that the node has not seen."""
        scan = dcmread(file)
        scan.SOPInstanceUID = scan.file_meta.MediaStorageSOPInstanceUID = generate_uid()
        return save(scan, self._node.folder / "copy.dcm")

    def _timed(self, prepare: Callable[[], Callable[[], object]]) -> str:
        times = []
        for _ in range(REPEATS):
            action, start = prepare(), self._clock()
            action()
            times.append(self._clock() - start)
        return f"{1000 * min(times):,.0f}"


def rows(through: Interfaces, folder: Path, measured: list[Feature]) -> Iterator[list[str]]:
    files = write_inputs(folder)
    for number, feature in enumerate(measured):
        for name in feature.inputs:
            yield [
                feature.name,
                name,
                through.python(feature.python, files[name]),
                through.command(feature.command, files[name]),
                through.node(f"F{number}", files[name], feature.results),
            ]
    for name in (CARDIAC, BONE):
        python = through.python(scintra.reconstruct, files[name])
        yield ["slices", name, python, "", through.console(files[name])]
    for scans in COHORTS:
        write_cohort(folder / f"cohort{scans}", scans)
    for form, scans in itertools.product(("grading", "search"), COHORTS):
        command = through.command(f"study --form {form} --seed 0", folder / f"cohort{scans}")
        yield [f"a {form} study", f"{scans} whole-body scans", "", command, ""]


def main() -> None:
    is_cpu = sys.argv[1:] == ["cpu"]
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        lines = (f"P{number},70,600" for number in range(1000))
        measured = features(table(folder / "patients.csv", "PatientID,kg,MBq", *lines))
        rules = [
            {"name": f"f{n}", "when": {"called_ae": f"F{n}"}, "send_to": ["pacs"], **each.recipe}
            for n, each in enumerate(measured)
        ]
        node = RunningNode(folder, node={"workers": None}, rules=rules, console={"port": 0})
        with storescp(node.pacs_port, folder / "arrived", "+xa"), node:
            add_user(node, "ada", "viewer")
            print_table(
                f"Features through each interface, in ms{' of CPU time' * is_cpu}",
                ("feature", "input", "Python", "command", "node or console"),
                rows(
                    Interfaces(node, cpu_seconds if is_cpu else time.perf_counter), folder, measured
                ),
            )


if __name__ == "__main__":
    main()
