"""What runs in a worker process. It reads and writes files, and never the catalog."""

from dataclasses import dataclass, field
from pathlib import Path

from scintra.dicom.acquisition import Tally
from scintra.dicom.conversion import file_chunks
from scintra.dicom.identity import difference
from scintra.dicom.kinds import Kind, kind_of
from scintra.dicom.reading import read_file
from scintra.errors import RefusedError
from scintra.node.plan import read_plan
from scintra.pipeline.apply import apply_recipe
from scintra.store.catalog import Description
from scintra.store.files import ObjectFiles
from scintra.thinning.counts import as_counts
from scintra.thinning.dispersion import common_divisor, dispersion
from scintra.thinning.draws import thin


@dataclass(frozen=True)
class Made:
    action: int  # its place in the plan
    description: Description
    label: str
    facts: dict[str, object]


@dataclass
class Findings:
    conflict: str | None = None
    made: list[Made] = field(default_factory=list)
    unchanged: list[int] = field(default_factory=list)  # actions that pass the object on
    goes_with_results: bool = False  # a CT that stays as it is, under `study: same`
    refusals: dict[int, str] = field(default_factory=dict)  # by action


def warm_up() -> None:
    """Load or compile the kernels before the first object has to wait for that."""
    counts = thin(as_counts([[[300] * 2] * 2]), 0.5)
    Tally.of(counts.astype("u2"))
    dispersion(counts)
    common_divisor(counts)


def process(files: ObjectFiles, key: str, twin_key: str | None, plan: str) -> Findings:
    source = read_file(files.open(key))
    if twin_key:
        first = read_file(files.open(twin_key))
        if conflict := difference(first, source):
            return Findings(conflict)
        source = first  # so that a repeat can't start a second series
    findings = Findings()
    try:
        for index, action in enumerate(read_plan(plan).actions):
            try:
                for result in apply_recipe(source, action) if action.derives else ():
                    if result.unchanged:
                        findings.unchanged.append(index)
                        findings.goes_with_results = kind_of(source.dataset) is Kind.ATTENUATION
                        continue
                    description = Description.of(result.dicom, files.put(file_chunks(result.dicom)))
                    findings.made.append(Made(index, description, result.label, result.facts))
                    del result
            except RefusedError as error:
                findings.refusals[index] = str(error)
    except BaseException:
        for made in findings.made:
            files.delete(made.description.file)
        raise
    return findings


def convert(files: ObjectFiles, key: str, syntax: str, target: Path) -> None:
    with target.open("wb") as file:
        file.writelines(file_chunks(read_file(files.open(key)), syntax))
