import os
from unittest.mock import patch

import pytest
from hypothesis import settings

from tests.support import scheduling, services
from tests.support.dcmtk import storescp
from tests.support.new_catalogs import copy_new_catalogs
from tests.support.node import RunningNode
from tests.support.tools import free_port, long
from tests.support.warm import warm_starts

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.pluginmanager.register(scheduling)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def _warm_starts():
    copy_new_catalogs()
    with patch.dict(os.environ, services.CREDENTIALS), warm_starts():
        yield


@pytest.fixture(autouse=True)
def _own_environment():
    """Dask, for one, leaves PYTHONHASHSEED set, and every later start would then be a cold one."""
    with patch.dict(os.environ):
        yield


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


@pytest.fixture(scope="session")
def postgres():
    with services.postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory, pytestconfig):
    if shared := scheduling.shared_s3(pytestconfig):
        yield shared
        return
    with services.s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


def node_keys(request):
    """Keys for the `node` section, with an empty store behind them."""
    if "sqlite" in request.param:
        return {}
    postgres, s3 = map(request.getfixturevalue, ("postgres", "s3"))
    return {"catalog_url": postgres.new_database(), **s3.new_folder()}


BACKENDS = ["sqlite and a folder", "postgresql and s3"]
backend = pytest.fixture(node_keys, params=BACKENDS, name="backend")
# For a file of many tests that run a node: only `make test-long` repeats them on PostgreSQL.
module_backend = pytest.fixture(
    node_keys, params=[BACKENDS[0], *long(BACKENDS[1:])], name="module_backend", scope="module"
)
