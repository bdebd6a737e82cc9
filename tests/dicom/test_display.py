import numpy as np
import pytest
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_voi

from scintra.phantoms.datasets import ct_object
from tests.support.exact_bytes import file_with
from tests.support.objects import as_bytes, changed, halved, item, results, scan

COLOURS = ("Red", "Green", "Blue")
each_result = pytest.mark.parametrize(
    "recipe",
    [{}, {"denoise": {"method": "hanning", "steps_per_count": 16}}],
    ids=["fewer", "finer"],
)


def ramp(source):
    """From black at 0 to white at the hottest pixel."""
    return np.linspace(0, 65535, source.pixel_array.max() + 1).astype("<u2")


def with_palette(source, prefix=""):
    table = ramp(source)
    for colour in COLOURS:
        source.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [len(table), 0, 16])
        source.add_new(f"{prefix}{colour}PaletteColorLookupTableData", "OW", table.tobytes())
    return changed(
        source, PhotometricInterpretation="PALETTE COLOR", PaletteColorLookupTableUID="1.2.3"
    )


def assert_is_a_ramp_over_its_pixels(result, shown):
    pixels = result.pixel_array
    assert np.abs(shown / 65535 - pixels / pixels.max()).max() < 0.02


@each_result
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_voi_lut_is_rescaled_with_the_pixels(recipe, syntax):
    source, table = scan(WindowCenter=..., WindowWidth=...), item()
    table.add_new("LUTDescriptor", "US", [len(ramp(source)), 0, 16])
    table.add_new("LUTData", "US", ramp(source).tolist())
    result = results(as_bytes(changed(source, VOILUTSequence=[table]), syntax), **recipe)[-1]
    assert_is_a_ramp_over_its_pixels(result, apply_voi(result.pixel_array, result))


@each_result
def test_a_palette_is_rescaled_with_the_pixels(recipe):
    result = results(with_palette(scan()), **recipe)[-1]
    assert_is_a_ramp_over_its_pixels(result, apply_color_lut(result.pixel_array, result)[..., 0])
    assert "PaletteColorLookupTableUID" not in result


def test_a_palette_that_cannot_be_rescaled_is_replaced_by_greyscale():
    result = halved(with_palette(scan(), "Segmented"))
    assert result.PhotometricInterpretation == "MONOCHROME2"
    assert not [found for found in result if "Palette" in found.keyword]


def test_a_window_or_table_that_cannot_be_read_is_left_out():
    source = file_with({"WindowCenter": ("DS", b"auto")}, scan(VOILUTSequence=[item()]))
    result = halved(source)
    assert not any(name in result for name in ("WindowCenter", "WindowWidth", "VOILUTSequence"))
    assert "Window Center (0028,1050), VOI LUT Sequence" in result.DerivationDescription


@pytest.mark.parametrize("build", [scan, ct_object])
def test_a_result_does_not_claim_that_the_camera_created_it(build):
    created = {
        "InstanceCreationDate": "20200102",
        "InstanceCreationTime": "030405",
        "InstanceCreatorUID": "1.2.3",
    }
    assert not any(name in halved(changed(build(), **created)) for name in created)
