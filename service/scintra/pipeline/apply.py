"""The one pipeline behind the node, `scintra reduce` and the Python functions."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from scintra.config.recipe import Recipe, Thin
from scintra.dicom.acquisition import Acquisition, read_acquisition
from scintra.dicom.derived import copy_for_simulation, derive
from scintra.dicom.kinds import Kind, kind_of
from scintra.dicom.reading import DicomObject
from scintra.errors import RefusedError
from scintra.pipeline.outputs import Draw
from scintra.thinning.counts import Counts
from scintra.thinning.draws import thin_several


@dataclass(frozen=True)
class Result:
    dicom: DicomObject
    label: str
    file_tag: str = ""
    facts: dict[str, object] = field(default_factory=dict)  # for the audit trail
    unchanged: bool = False  # then `dicom` is the source itself


def apply_recipe(source: DicomObject, recipe: Recipe) -> Iterator[Result]:
    """Yield what the recipe makes of an object, or raise RefusedError before yielding anything.

    Results are made one at a time. A caller that drops each before it asks for the next needs
    memory for only one.
    """
    kind = kind_of(source.dataset)
    if kind is Kind.OWN:
        raise RefusedError("it was made by Scintra, or from its output; use the original scan")
    if kind is Kind.EMISSION:
        if recipe.thin:
            yield from _thinned(read_acquisition(source), recipe, recipe.thin)
    elif kind is Kind.ATTENUATION and recipe.study == "simulation":
        yield Result(copy_for_simulation(source), "copy for the simulation study")
    elif kind is Kind.ATTENUATION or recipe.pass_others:
        yield Result(source, "unchanged", unchanged=True)


def _thinned(scan: Acquisition, recipe: Recipe, thin: Thin) -> Iterator[Result]:
    if thin.simulate == "time" and scan.type == "DYNAMIC":
        raise RefusedError(
            "a dynamic study can't simulate less time, since shorter frames would falsify its "
            "time axis; simulate less activity instead"
        )
    fractions = _fractions(thin, scan.tally.total)
    for replicate in range(1, thin.replicates + 1):
        seed = f"{scan.source.sop_uid} {thin.seed} {replicate}"
        draws = thin_several(scan.counts, fractions, draw=thin.draw, seed=seed)
        for index, fraction in enumerate(fractions):
            yield _result(scan, next(draws), Draw(recipe, thin, index, replicate, fraction))


def _fractions(thin: Thin, total: int) -> list[float]:
    if thin.fractions:
        return thin.amounts
    wanted = sum(thin.amounts) if thin.draw == "split" else max(thin.amounts)
    if wanted > total:
        raise RefusedError(f"it holds {total:,} counts, fewer than the {wanted:,} asked for")
    return [target / total for target in thin.amounts]


def _result(scan: Acquisition, counts: Counts, draw: Draw) -> Result:
    how = draw.derivation(scan.dispersion)
    derived, tally = derive(scan, counts, how)
    facts: dict[str, object] = {
        "method": how.versions,
        "fraction": draw.fraction,
        "seed": draw.thin.seed,
        "replicate": draw.replicate,
        "counts_before": scan.tally.total,
        "counts_after": tally.total,
        "dispersion": scan.dispersion,
    }
    return Result(derived, how.label, draw.file_tag, facts)
