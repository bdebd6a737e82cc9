"""In a worker process: make an object's results. This uses files, and never the catalog."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from scintra.dicom.io.conversion import file_chunks
from scintra.dicom.io.reading import DicomObject
from scintra.dicom.io.spool import in_pieces
from scintra.dicom.nm.acquisition import FrameStatistics
from scintra.dicom.nm.kinds import ObjectKind, kind_of
from scintra.errors import NoRoomError, RefusedError
from scintra.pipeline.apply import apply_recipe
from scintra.processing.checks import check_tables, check_with_other_objects
from scintra.routing.plan import read_plan
from scintra.store.catalog.object_rows import describe
from scintra.store.catalog.rows import Description
from scintra.store.catalog.series import Visit
from scintra.store.files.digests import StoredFile
from scintra.store.files.local import ObjectFiles
from scintra.store.files.names import NewKeys
from scintra.store.files.reading import read_stored
from scintra.system.shortages import is_disk_full
from scintra.thinning.counts import as_counts
from scintra.thinning.dispersion import common_divisor, dispersion
from scintra.thinning.draws import thin


@dataclass(frozen=True)
class DerivedFile:
    action: int  # an index into the plan's `all_actions`
    description: Description
    label: str
    facts: dict[str, object]


@dataclass
class JobResult:
    derived: list[DerivedFile] = field(default_factory=list)
    unchanged: list[int] = field(default_factory=list)  # actions that forward it unchanged
    why_unchanged: str = ""
    goes_with_results: bool = False  # a CT that stays as it is, under `study: same`
    refusals: dict[int, str] = field(default_factory=dict)  # the reason, by action


def warm_up() -> None:
    """Load or compile the kernels before the first object has to wait for that."""
    counts = thin(as_counts([[[300] * 2] * 2]), 0.5)
    FrameStatistics.of(counts.astype("u2"))
    dispersion(counts)
    common_divisor(counts)
    gc.freeze()  # or the collector would soon stop a job for a tenth of a second, to visit all this


def process(
    files: ObjectFiles,
    file: StoredFile,
    keys: NewKeys,
    plan: str | None,
    uids_by_patient: bool,
    in_series: int = 1,
    visits: Sequence[Visit] = (),
) -> JobResult:
    """Store the results under `keys`. If this fails, the caller must delete them.

    `in_series` and `visits` are what the catalog knows about the object's series and patient.
    """
    source = replace(read_stored(files, file), uids_by_patient=uids_by_patient)
    check_tables(source, read_plan(plan))
    job_result = JobResult()
    for index, action in enumerate(read_plan(plan).all_actions):
        try:
            check_with_other_objects(source, action, in_series, visits)
            results = apply_recipe(source, action, scratch=files.root)
            for result in results if action.derives else ():
                if result.unchanged:
                    job_result.unchanged.append(index)
                    job_result.why_unchanged = result.why_unchanged
                    job_result.goes_with_results = action.takes_counts and (
                        kind_of(source.dataset) is ObjectKind.ATTENUATION
                    )
                    continue
                stored = _store_result(files, keys, result.dicom, job_result)
                job_result.derived.append(DerivedFile(index, stored, result.label, result.facts))
                del result  # free its pixels before the next result is made
        except RefusedError as error:
            job_result.refusals[index] = str(error)
    return job_result


def _store_result(
    files: ObjectFiles, keys: NewKeys, result: DicomObject, so_far: JobResult
) -> Description:
    chunks = file_chunks(result)
    try:
        return describe(result, files.put(in_pieces(chunks), keys.key(len(so_far.derived))))
    except OSError as error:
        if not is_disk_full(error):
            raise
        earlier = sum(derived.description.size for derived in so_far.derived)
        raise NoRoomError(earlier + sum(map(len, chunks))) from None
