"""Choosing a search's lesion."""

import numpy as np
import pytest

from scintra.evidence.reading_study import lesion_choice
from scintra.evidence.reading_study.design import Search
from scintra.evidence.reading_study.pictures import ScanPictures
from scintra.evidence.reports.scans import read_scan
from scintra.evidence.views.settings import ViewSettings
from scintra.phantoms.datasets import nm_object
from scintra.phantoms.studies import study_of
from tests.support.objects import save


@pytest.mark.long
def test_the_part_around_a_place_gives_the_same_lesion_as_the_whole_image(tmp_path, monkeypatch):
    scan = read_scan(save(nm_object(study_of("STATIC")), tmp_path / "scan.dcm"))
    shown, search = ScanPictures(scan, ViewSettings(), 1), Search(12, None, 12, False, False)

    def lesions():
        seeds = map(np.random.default_rng, range(4))
        return [lesion_choice.choose_lesion(shown, search, rng) for rng in seeds]

    from_parts = lesions()
    monkeypatch.setattr(lesion_choice, "_FILTER_REACH", 1000)
    assert from_parts == lesions()
