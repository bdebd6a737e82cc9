"""The SPECT phantoms' headers give the angles from which their views were made."""

import numpy as np
import pytest

import scintra
from scintra.phantoms.anatomy import HEART_CENTRE
from tests.support.objects import scan


def test_the_phantom_heart_is_where_the_anatomy_puts_it():
    chest = scintra.reconstruct(scan(kind="GATED TOMO"), iterations=1, filter_mm=50)[:27]
    _, back, left = (np.array(np.unravel_index(chest.argmax(), chest.shape)) - 31.5) * 6.4
    assert (left, back) == pytest.approx(HEART_CENTRE[:2], abs=10)


def test_the_phantom_spine_is_at_the_back():
    volume = scintra.reconstruct(scan(kind="TOMO"), iterations=1)
    assert (volume[30:70, :, 61:67].sum((0, 2)).argmax() - 63.5) * 4.4 > 40
