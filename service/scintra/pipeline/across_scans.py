"""Refuse the scans whose fault shows only beside the other scans of a folder or a cohort."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from pydicom import Dataset

from scintra.config.recipe import Recipe, Thin
from scintra.dicom.io.attributes import text
from scintra.dicom.nm.frames import sequence_type, target_counts_refusal
from scintra.dicom.nm.kinds import ObjectKind, kind_of
from scintra.protocols.patients import read_patients

type Headers[K] = Iterable[tuple[K, Dataset]]


def refusals_across_scans[K](recipe: Recipe, headers: Callable[[], Headers[K]]) -> dict[K, str]:
    """The reason for each scan that is refused. `headers` is called only if the recipe needs it."""
    refusals = _of_split_acquisitions(headers()) if recipe.aims_at_counts else {}
    return refusals | (_of_shared_rows(headers, recipe.thin) if recipe.thin else {})


def _of_shared_rows[K](headers: Callable[[], Headers[K]], thin: Thin) -> dict[K, str]:
    """These would get the weight or activity of another person or visit."""
    if not thin.patients:
        return {}
    from scintra.pipeline.shared_rows import RowUser, SharedRows  # it loads numba

    users = {
        key: RowUser.of(dataset, thin)
        for key, dataset in headers()
        if kind_of(dataset) is ObjectKind.EMISSION
    }
    rows = SharedRows(read_patients(thin.patients), users.values())
    return {key: refusal for key, user in users.items() if (refusal := rows.refusal(user))}


def _of_split_acquisitions[K](headers: Headers[K]) -> dict[K, str]:
    """The header of each object may describe it as complete, so only the series shows the split."""
    series_of: dict[K, tuple[str, str]] = {}
    instances: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for key, dataset in headers:
        if all(series := (sequence_type(dataset), text(dataset, "SeriesInstanceUID"))):
            series_of[key] = series
            instances[series].add(text(dataset, "SOPInstanceUID"))
    return {
        key: target_counts_refusal(f"its series has {count} {kind} objects")
        for key, (kind, uid) in series_of.items()
        if (count := len(instances[kind, uid])) > 1
    }
