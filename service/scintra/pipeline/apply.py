"""The pipeline that the node, the command line and the Python functions all use."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from scintra.config.recipe import Recipe
from scintra.dicom.deidentify.burned_in_text import check_for_burned_in_text, check_header_for_text
from scintra.dicom.deidentify.profile import deidentified
from scintra.dicom.deidentify.pseudonyms import read_secret
from scintra.dicom.derive import provenance
from scintra.dicom.derive.derived import copy_for_simulation
from scintra.dicom.io.reading import DicomObject
from scintra.dicom.nm.acquisition import read_acquisition
from scintra.dicom.nm.kinds import ObjectKind, kind_of
from scintra.errors import RefusedError
from scintra.pipeline.result import Result
from scintra.pipeline.thin import thinned

_NO_DOSE = (
    "it is an X-ray run, and no X-ray dose was asked for; to simulate one, use reduce "
    "--xray-dose, or xray.doses in a rule"
)
_NO_THINNING = (
    "it is an NM scan, and only X-ray doses were asked for; to thin it, use reduce --fraction, "
    "or thin in a rule"
)


def apply_recipe(
    source: DicomObject, recipe: Recipe, *, take_thinned: bool = False, scratch: Path | None = None
) -> Iterator[Result]:
    """Yield what the recipe makes of an object, or raise RefusedError.

    Results are made one at a time. A caller that releases each before it asks for the next needs
    memory for only one. With `take_thinned`, a recipe that only denoises accepts the output of an
    earlier recipe that only thinned. A node never allows that, because it could then process its
    own output in a loop. The frames of a long X-ray run wait in a temporary file in `scratch`.
    """
    kind = kind_of(source.dataset)
    if kind is ObjectKind.XRAY and recipe.xray:
        from scintra.pipeline.xray import xray_results  # slow to import, and seldom needed

        yield from xray_results(source, recipe, recipe.xray, scratch)
        return
    results = _results(source, kind, recipe, take_thinned)
    if not recipe.deidentify:
        yield from results
        return
    # Check first, so that a screen capture is refused for the right reason.
    if kind is ObjectKind.EMISSION:
        check_header_for_text(source.dataset)
    secret, checked = read_secret(recipe.deidentify.secret_file), False
    for result in results:
        if not checked:  # check this late, so that a scan that isn't raw is refused for that reason
            check_for_burned_in_text(source)
        checked = True
        yield replace(result, dicom=deidentified(result.dicom, secret), unchanged=False)
        del result


def _results(
    source: DicomObject, kind: ObjectKind, recipe: Recipe, take_thinned: bool
) -> Iterator[Result]:
    if kind is ObjectKind.MADE_BY_SCINTRA:
        only_denoises = take_thinned and recipe.denoise and not recipe.thin
        step = provenance.last_step(source.dataset) if only_denoises else None
        if step == provenance.COPIED:
            yield Result(source, "unchanged", unchanged=True)
        elif step == provenance.THINNED:
            yield from _from_counts(source, recipe)
        else:
            raise RefusedError("it was made by Scintra, or from its output; use the original scan")
    elif kind is ObjectKind.XRAY or not recipe.takes_counts:
        if recipe.pass_others:
            why = {ObjectKind.XRAY: _NO_DOSE, ObjectKind.EMISSION: _NO_THINNING}.get(kind, "")
            yield Result(source, "as it came", unchanged=True, why_unchanged=why)
    elif kind is ObjectKind.EMISSION:
        yield from _from_counts(source, recipe)
    elif kind is ObjectKind.ATTENUATION and recipe.study == "simulation":
        yield Result(copy_for_simulation(source), "copy for the simulation study")
    elif kind is ObjectKind.ATTENUATION or recipe.pass_others:
        yield Result(source, "as it came", unchanged=True)


def _from_counts(source: DicomObject, recipe: Recipe) -> Iterator[Result]:
    scan = read_acquisition(source)
    if recipe.denoise:
        from scintra.pipeline.denoise import denoised  # slow to import
    if recipe.thin:
        for result, thinned_scan in thinned(scan, recipe, recipe.thin):
            yield result
            if recipe.denoise:
                yield denoised(thinned_scan, recipe, recipe.denoise, result.file_tag)
            del result, thinned_scan
    elif recipe.denoise:
        yield denoised(scan, recipe, recipe.denoise)
