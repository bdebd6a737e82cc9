"""Two patients whose scans came under the same UIDs."""

from dataclasses import replace

import pytest

from scintra.config.recipe import Recipe
from scintra.dicom.io.attributes import text
from scintra.dicom.io.reading import read_bytes
from scintra.phantoms.datasets import ct_object
from scintra.pipeline.apply import apply_recipe
from tests.support.objects import as_bytes, changed, scan

RECIPE = Recipe.model_validate({"thin": {"fractions": [0.5]}, "denoise": {}})
GE_DATASET_UID = 0x0009101E


def results_of(dataset, by_patient):
    dataset.private_block(9, "GEMS_GENIE_1", create=True).add_new(0x1E, "UI", "1.2.3.4")
    source = replace(read_bytes(as_bytes(dataset)), uids_by_patient=by_patient)
    return [result.dicom for result in apply_recipe(source, RECIPE)]


def uids(objects, *names):
    names = names or ("StudyInstanceUID", "SeriesInstanceUID", GE_DATASET_UID)
    return {text(found.dataset, name) for found in objects for name in names}


@pytest.mark.parametrize("other", [{"PatientID": "B2"}, {"PatientName": "Other^Bert"}])
@pytest.mark.parametrize("build", [scan, ct_object], ids=["scan", "CT"])
def test_results_share_no_study_or_series_when_uids_depend_on_the_patient(build, other):
    first = results_of(build(), False)
    assert uids(first) == uids(results_of(changed(build(), **other), False))
    second = results_of(changed(build(), **other), True)
    assert not uids(second) & (uids(first) | uids(results_of(build(), True)))
    assert all(found.uids_by_patient for found in second)


def test_a_patients_thinned_denoised_and_ct_results_stay_in_one_study():
    assert (
        len(uids([*results_of(scan(), True), *results_of(ct_object(), True)], "StudyInstanceUID"))
        == 1
    )
