"""OSEM on a real Lu-177 scan, against PyTomography: agreement and speed.

PyTomography needs torch, so Scintra does not depend on it. `make benchmarks` installs it.
"""

import sys
import tracemalloc

import numpy as np
from pydicom import dcmread

import scintra
from benchmarks.common import median_seconds, print_table
from scintra.system.worker import usable_cores
from tests.support.tools import DATA

try:
    import pytomography
    import torch
    from pytomography.algorithms import OSEM
    from pytomography.io.SPECT import dicom
    from pytomography.likelihoods import PoissonLogLikelihood
    from pytomography.projectors.SPECT import SPECTSystemMatrix
except ImportError:
    sys.exit("This benchmark needs PyTomography: pip install torch==2.13.0 'pytomography==3.4.*'")

SCAN = DATA / "raw" / "lu177-tomo-6-windows.dcm"
WINDOW, ITERATIONS, SUBSETS, ROUNDS = 2, 4, 10, 3


def ours() -> np.ndarray:
    return scintra.reconstruct(dcmread(SCAN), window=WINDOW, iterations=ITERATIONS, subsets=SUBSETS)


def theirs() -> np.ndarray:
    """PyTomography's result, on Scintra's axes."""
    volume, views = dicom.get_metadata(str(SCAN), index_peak=WINDOW - 1)
    counts = dicom.get_projections(str(SCAN), index_peak=WINDOW - 1)
    likelihood = PoissonLogLikelihood(SPECTSystemMatrix([], [], volume, views), counts)
    values = OSEM(likelihood)(n_iters=ITERATIONS, n_subsets=SUBSETS).cpu().numpy()
    # Its affine maps (i, j, k) to DICOM's patient axes: toward the left, the back and the head.
    steps = volume.affine_matrix[:3, :3]
    assert np.array_equal(np.sign(steps), np.eye(3)), steps
    # Scintra's slices follow the projections' rows, which in this scan run toward the feet.
    detector = dcmread(SCAN, stop_before_pixels=True).DetectorInformationSequence[0]
    assert detector.ImageOrientationPatient[5] == -1
    return values.transpose(2, 1, 0)[::-1]


def correlation(first: np.ndarray, second: np.ndarray) -> str:
    return f"{np.corrcoef(first.ravel(), second.ravel())[0, 1]:.4f}"


def main() -> None:
    if not SCAN.exists():
        sys.exit(f"This benchmark needs {SCAN}")
    pytomography.set_device("cpu")
    torch.set_num_threads(usable_cores())
    own, peer = ours(), theirs()  # these also warm both up
    rounds = [(median_seconds(ours, 3), median_seconds(theirs, 1)) for _ in range(ROUNDS)]
    own_seconds, peer_seconds = np.median(rounds, axis=0)
    tracemalloc.start()
    ours()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    print_table(
        f"OSEM {ITERATIONS} x {SUBSETS} from file to slices, on {usable_cores()} cores",
        ("measure", "value"),
        [
            ("Scintra", f"{own_seconds:.3f} s"),
            ("PyTomography", f"{peer_seconds:.2f} s"),
            ("speed-up", f"{peer_seconds / own_seconds:.0f}x"),
            ("correlation", correlation(own, peer)),
            ("the same, with left and right swapped", correlation(own[:, :, ::-1], peer)),
            ("the same, with front and back swapped", correlation(own[:, ::-1], peer)),
            ("the same, with head and feet swapped", correlation(own[::-1], peer)),
            ("Scintra's sum over PyTomography's", f"{own.sum() / peer.sum():.3f}"),
            ("Scintra's peak of allocated memory", f"{peak_bytes / 1024**2:.0f} MB"),
        ],
    )


if __name__ == "__main__":
    main()
