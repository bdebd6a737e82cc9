"""The real cine from storescu, through `scintra serve`, to storescp."""

import pytest
from pydicom import dcmread

import scintra
from tests.support.dcmtk import storescp, storescu, validation_errors
from tests.support.node import HALF, RunningNode
from tests.support.objects import read_all
from tests.support.tools import free_port, real_file

QUARTER = {"name": "quarter", "when": {"called_ae": "QUARTER"}, "xray": {"doses": [0.25]}}


@pytest.mark.long
def test_the_real_cine_arrives_at_a_lower_dose_with_no_new_error(tmp_path):
    cine, port = real_file("other/xa-catheter-cine.dcm"), free_port()
    source, rules = dcmread(cine), [rule | {"send_to": ["pacs"]} for rule in (QUARTER, HALF)]
    with (
        storescp(port, tmp_path / "pacs", "+xa"),
        RunningNode(tmp_path / "node", port, rules=rules) as node,
    ):
        for title in ("QUARTER", "HALF"):
            assert storescu(node.port, "-xs", cine, called=title).returncode == 0
            node.wait_until_idle()
        (derived,) = node.audit("--event", "derived")
        reasons = node.column("reason FROM objects WHERE source_id IS NULL ORDER BY id")
    result, unchanged = sorted(read_all(tmp_path / "pacs"), key=lambda found: found.ImageType[0])
    assert unchanged.PixelData == source.PixelData
    assert reasons[0] is None
    assert "no X-ray dose was asked for" in reasons[1]
    assert validation_errors(result.filename) <= validation_errors(cine)
    assert source.SOPInstanceUID in result.DerivationDescription
    assert result.SeriesDescription == "SIM 25% Directional Coronary Atherectomy"
    again = scintra.reduce(source, xray_dose=0.25)
    assert (result.SOPInstanceUID, result.PixelData) == (again.SOPInstanceUID, again.PixelData)
    details = derived["details"]
    assert (details["result_uid"], details["doses"]) == (result.SOPInstanceUID, [0.25])
