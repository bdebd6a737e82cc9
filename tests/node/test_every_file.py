"""Each real or awkward file through one node to DCMTK's storescp, as an original and as a result.

The receivers parse what they get, and take only uncompressed syntaxes, except for the archive.
"""

from contextlib import ExitStack
from io import BytesIO

import numpy as np
import pytest
from pydicom import dcmread

from tests.support import odd_files, wire
from tests.support.dcmtk import storescp, storescu
from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import read_all, save, source_of
from tests.support.tools import DATA, free_port, missing, real_files, wait_for

CASES = DATA.parent / "cases"
RECEIVERS = {"pacs": (), "archive": ("+xa",), "research": ()}
# The counts in files that pydicom misreads, because their headers are wrong.
TRUE_TOTALS = {"rle-bits-stored.dcm": 4_171_908, "signed-overflow.dcm": 504_126}
NOT_THINNED = ("saturated.dcm", "screen-save.dcm")
ODD_FILES = odd_files.odd_files()


class Site:
    def __init__(self, node, folder):
        self.node, self.folder = node, folder

    def send(self, *paths, called="HALF"):
        """Each in its own syntax, since storescu can't decompress."""
        options = {}
        for path in paths:
            syntax = dcmread(path, stop_before_pixels=True).file_meta.TransferSyntaxUID
            option = {"RLE": "-xr", "JPEG Lossless": "-xs", "JPEG Extended": "-xx"}
            chosen = [flag for name, flag in option.items() if syntax.name.startswith(name)]
            options.setdefault(tuple(chosen), []).append(path)
        for chosen, files in options.items():
            assert storescu(self.node.port, "-R", *chosen, *files, called=called).returncode == 0
        self.wait_until_delivered()

    def send_bytes(self, data):
        """As they are: storescu would pad an odd value."""
        source = dcmread(BytesIO(data))
        syntax = source.file_meta.TransferSyntaxUID.encode()
        with wire.associate(self.node.port, syntax=syntax) as connection:
            assert wire.store(connection, source.SOPInstanceUID, wire.dataset_bytes(data)) == 0
        self.wait_until_delivered()

    def wait_until_delivered(self):
        """Wait until all is done, or a delivery has gone wrong."""
        node, trouble = self.node, "reason FROM deliveries WHERE state = 'waiting' AND attempts > 0"
        wait_for(
            lambda: "waiting" not in node.states() + node.delivery_states() or node.column(trouble)
        )
        assert set(node.delivery_states()) == {"delivered"}, node.column(
            "DISTINCT reason FROM deliveries"
        )

    def original(self, source, receiver="pacs"):
        (path,) = (self.folder / receiver).glob(f"*.{source.SOPInstanceUID}")
        return dcmread(path)

    def results(self, source):
        headers = (
            dcmread(path, stop_before_pixels=True) for path in (self.folder / "pacs").iterdir()
        )
        derived = [header for header in headers if "DerivationCodeSequence" in header]
        return [
            dcmread(header.filename)
            for header in derived
            if "SourceImageSequence" in header and source_of(header) == source.SOPInstanceUID
        ]

    def refusal(self, source):
        problems = self.node.status()["object_problems"]
        (problem,) = (entry for entry in problems if entry["sop_uid"] == source.SOPInstanceUID)
        assert problem["fate"] == "refused"
        return problem["reason"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("site"), {name: free_port() for name in RECEIVERS}
    (folder / "secret").write_text("0123456789abcdef" * 4)
    (folder / "secret").chmod(0o600)
    hidden = {"deidentify": {"secret_file": str(folder / "secret")}, "send_to": ["research"]}
    rules = [
        HALF | {"send_to": ["pacs"], "send_original_to": ["pacs", "archive"], "pass_others": False},
        HALF | {"name": "hidden", "when": {"called_ae": "HIDDEN"}} | hidden,
        {
            "name": "target",
            "when": {"called_ae": "TARGET"},
            "thin": {"target_counts": ["50k"]},
            "send_to": ["pacs"],
        },
    ]
    peers = {name: peer(name.upper(), port) for name, port in ports.items()}
    with ExitStack() as stack:
        for name, options in RECEIVERS.items():
            stack.enter_context(storescp(ports[name], folder / name, "-B", *options))
        node = RunningNode(folder / "node", peers=peers, rules=rules)
        yield Site(stack.enter_context(node), folder)


@pytest.fixture(scope="module")
def shared_files(site):
    cases = sorted(CASES.rglob("*.dcm")) if CASES.is_dir() else missing("../shared/cases")
    files = [*real_files("raw"), *cases]
    site.send(*files)
    return files


def values_of(dataset):
    """Every bit of each pixel, whatever Bits Stored and Pixel Representation say."""
    dataset.pixel_array_options(correct_unused_bits=False)
    return dataset.pixel_array.view(f"u{dataset.BitsAllocated // 8}").astype(np.int64)


def assert_arrived_whole_and_halved(site, source):
    counts, (result,) = values_of(source), site.results(source)
    for receiver in ("pacs", "archive"):
        assert (values_of(site.original(source, receiver)) == counts).all()
    kept = result.pixel_array.astype(np.int64)
    assert ((kept >= 0) & (kept <= counts)).all()
    assert abs(kept.sum() - counts.sum() / 2) < 4 * (counts.sum() / 4) ** 0.5


def case(name):
    return dcmread(CASES / name)


def test_each_raw_file_arrives_whole_and_halved(site, shared_files):
    for path in shared_files:
        if path.name not in NOT_THINNED:
            assert_arrived_whole_and_halved(site, dcmread(path))
    for name, total in TRUE_TOTALS.items():
        assert values_of(site.original(case(name))).sum() == total


@pytest.mark.usefixtures("shared_files")
class TestCases:
    @pytest.mark.parametrize(("name", "dose"), [("decimal-comma", 300.25), ("un-sequence", 300)])
    def test_the_dose_is_halved(self, site, name, dose):
        (drug,) = site.results(case(f"{name}.dcm"))[0].RadiopharmaceuticalInformationSequence
        assert drug.RadionuclideTotalDose == dose
        assert drug.RadionuclideCodeSequence[0].CodeValue == "C-163A8"

    def test_katakana_survives(self, site):
        (result,) = site.results(source := case("katakana.dcm"))
        assert result.SeriesDescription == f"SIM 50% {source.SeriesDescription}"

    def test_a_saturated_scan_is_passed_on_but_not_thinned(self, site):
        source = case("saturated.dcm")
        assert site.original(source).PixelData == source.PixelData
        assert "stuck at 255" in site.refusal(source)
        assert not site.results(source)

    def test_an_icon_arrives_uncompressed(self, site):
        (icon,) = site.original(case("compressed-icon.dcm")).IconImageSequence
        assert len(icon.PixelData) == icon.Rows * icon.Columns

    def test_a_frame_in_each_file_is_refused_a_target(self, site):
        paths = sorted((CASES / "frame-per-file").iterdir())
        site.send(*paths, called="TARGET")
        for source in map(dcmread, paths):
            assert "only some frames" in site.refusal(source)
            assert [result.SeriesDescription[:7] for result in site.results(source)] == ["SIM 50%"]

    def test_deidentified_results_tell_patients_apart_and_leave_out_images_with_burned_in_text(
        self, site
    ):
        names = ("two-issuers/a", "two-issuers/b", "context-group-version", "screen-save")
        site.send(*(CASES / f"{name}.dcm" for name in names), called="HIDDEN")
        arrived = read_all(site.folder / "research")
        assert [result.ImageType[2] for result in arrived] == ["STATIC"] * 3
        assert len({result.PatientID for result in arrived}) == 3
        drugs = [result.RadiopharmaceuticalInformationSequence[0] for result in arrived]
        versions = {drug.RadionuclideCodeSequence[0].get("ContextGroupVersion") for drug in drugs}
        assert versions == {None, "20020904"}
        assert site.original(source := case("screen-save.dcm")).PixelData == source.PixelData


def test_a_compressed_icon_does_not_stop_an_original(site, tmp_path):
    source = odd_files.rle_scan(IconImageSequence=[odd_files.compressed_icon()])
    site.send(save(source, tmp_path / "scan"))
    assert_arrived_whole_and_halved(site, source)
    assert site.original(source).IconImageSequence[0].PixelData == odd_files.ICON.tobytes()


def test_twelve_bit_jpeg_reaches_a_peer_that_takes_no_jpeg(site, tmp_path):
    path, expected = odd_files.twelve_bit_jpeg(tmp_path)
    site.send(path)
    assert (site.original(dcmread(path)).pixel_array == expected).all()


@pytest.mark.parametrize("name", ODD_FILES)
def test_odd_lengths_do_not_stop_an_original_or_its_result(site, name):
    site.send_bytes(ODD_FILES[name])
    assert_arrived_whole_and_halved(site, dcmread(BytesIO(ODD_FILES[name])))
