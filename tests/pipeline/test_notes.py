"""How and where a result states what was simulated."""

import pytest
from typer.testing import CliRunner

from scintra.cli import build_app
from scintra.config.recipe import Recipe
from scintra.dicom.io.reading import read_bytes
from scintra.pipeline.apply import apply_recipe
from tests.support.exact_bytes import file_with
from tests.support.objects import as_bytes, halved, item, results, save, scan
from tests.support.tools import ROOT

ADVICE = "If a station asks for it, enter 50% of the real value"
NO_DOSE = {"RadiopharmaceuticalInformationSequence": [item(RadionuclideTotalDose=0)]}


def test_the_label_distinguishes_less_time_from_less_activity():
    source = scan(ImageID="A")
    made = results(source, thin={"fractions": [0.5], "simulate": "time"}, denoise="hanning")
    assert [(result.SeriesDescription, result.ImageID) for result in made] == [
        ("SIM 50% time Bone thorax", "SIM 50% A"),
        ("SIM 50% time DN Bone thorax", "SIM 50% DN A"),
    ]
    assert halved(source).SeriesDescription == "SIM 50% Bone thorax"


@pytest.mark.parametrize(
    ("simulate", "kind", "header", "lacking"),
    [
        ("activity", "STATIC", {"ActualFrameDuration": 0}, None),
        ("activity", "STATIC", NO_DOSE | {"CountRate": 900}, "injected activity (dose)"),
        ("activity", "STATIC", dict.fromkeys(NO_DOSE, ...), "injected activity (dose)"),
        ("time", "STATIC", NO_DOSE, None),
        ("time", "TOMO", {}, None),
        ("time", "GATED", {}, None),
        ("time", "STATIC", {"ActualFrameDuration": 0}, "scan duration"),
    ],
)
def test_a_result_says_what_to_enter_only_if_the_header_cannot(simulate, kind, header, lacking):
    description = halved(scan(kind=kind, **header), simulate).DerivationDescription
    assert f"Less {simulate} was simulated." in description
    assert (ADVICE in description) == (f"gives no {lacking} to scale" in description)
    assert (ADVICE in description) == bool(lacking)


def test_a_result_with_every_count_does_not_claim_to_have_fewer():
    recipe = Recipe.model_validate({"thin": {"fractions": [1]}})
    (result,) = apply_recipe(read_bytes(as_bytes(scan(**NO_DOSE))), recipe)
    assert list(result.facts["notes"]) == ["Every count was kept."]


def test_the_facts_for_the_audit_trail_hold_the_notes_of_every_step(tmp_path):
    (tmp_path / "secret").write_text("a secret that is long enough for this test")
    recipe = {"thin": {"fractions": [0.5]}, "denoise": "hanning"}
    recipe["deidentify"] = {"secret_file": tmp_path / "secret"}
    source = read_bytes(file_with({"CountRate": ("IS", b"high")}, scan(**NO_DOSE)))
    thinned, denoised = apply_recipe(source, Recipe.model_validate(recipe))
    assert thinned.facts["simulate"] == "activity"
    for result in (thinned, denoised):
        simulated, advice, left_out = result.facts["notes"]
        assert simulated == "Less activity was simulated."
        assert ADVICE in advice
        assert "Count Rate (0018,1243)" in left_out


def test_the_summary_and_explain_say_what_to_enter(tmp_path):
    path = save(scan(**NO_DOSE), tmp_path / "in" / "scan")
    config = ROOT / "config" / "pacs-routing.yaml"
    for command in (
        ("reduce", path.parent, tmp_path / "out", "--fraction", "50%", "--jobs", "1"),
        ("explain", path, "-c", config, "--called-ae", "SIM50", "--calling-ae", "PACS"),
    ):
        said = " ".join(CliRunner().invoke(build_app(), list(map(str, command))).output.split())
        assert "Less activity was simulated." in said
        assert ADVICE in said


def test_the_notes_leave_room_for_what_the_source_said():
    source = as_bytes(scan(DerivationDescription="x" * 1000 + " exported", **NO_DOSE))
    description = halved(source).DerivationDescription
    assert len(description) <= 1024
    assert " exported; Scintra: " in description
    assert ADVICE in description
