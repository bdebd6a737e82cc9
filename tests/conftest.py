import os

import pytest
from hypothesis import settings

from tests.support.dcmtk import storescp
from tests.support.node import RunningNode
from tests.support.tools import free_port

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture
def pacs(tmp_path):
    """DCMTK's storescp, taking every class and syntax; gives its port and its folder."""
    port, folder = free_port(), tmp_path / "pacs"
    with storescp(port, folder, "+xa", "-pm"):
        yield port, folder


@pytest.fixture
def node(tmp_path, pacs):
    with RunningNode(tmp_path / "node", pacs[0]) as running:
        yield running
