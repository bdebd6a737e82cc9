"""Hooks that keep a run in several processes short: shared work is done once, long files first."""

import fcntl
import gc
import subprocess
import sys
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

import pytest

from tests.support.tools import ROOT

# The longest first, so that no process is still busy with one of these when the others have ended.
LONG_FILES = (
    "node/stateful/test_sequences.py",
    "processing/test_same_uid.py",
    "query/test_query_retrieve.py",
    "node/test_operations.py",
    "web/test_in_a_browser.py",
    "node/test_replicas.py",
    "web/test_access.py",
    "routing/test_changes_of_config.py",
    "evidence/test_reports.py",
    "web/test_object_history.py",
    "denoising/test_methods.py",
    "node/test_durability.py",
    "cli/test_commands.py",
    "node/test_crashes.py",
    "intake/test_mutations.py",
    "batch/test_cluster.py",
    "denoising/test_fidelity.py",
    "pipeline/test_denoised.py",
    "store/test_store.py",
    "evidence/test_study.py",
    "batch/test_reduce.py",
    "health/test_health.py",
    "evidence/test_coverage.py",
    "dicom/test_header_forms.py",
    "store/test_copies.py",
    "dimse/test_sending.py",
    "dimse/test_like_stock.py",
)

_COMPILING = pytest.StashKey[subprocess.Popen]()
_TURNS = pytest.StashKey[str]()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Compile the kernels once, while the tests are collected, and not in each process at once."""
    program = "from tests.support.forker import load_everything; load_everything()"
    config.stash[_COMPILING] = subprocess.Popen([sys.executable, "-c", program], cwd=ROOT)
    turns = NamedTemporaryFile()  # noqa: SIM115 - it lasts for the whole run
    config.add_cleanup(turns.close)
    config.stash[_TURNS] = turns.name


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["turns"] = node.config.stash[_TURNS]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node):
    node.config.stash[_COMPILING].wait()


@contextmanager
def _first_one_alone(config):
    """The first process compiles each module that it imports. The others then find them ready."""
    if not hasattr(config, "workerinput"):
        yield
        return
    with open(config.workerinput["turns"], "r+") as turns:  # noqa: PTH123
        fcntl.flock(turns, fcntl.LOCK_EX)
        if turns.read():
            fcntl.flock(turns, fcntl.LOCK_UN)
        else:
            turns.write("taken")
        yield


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    """What is imported now stays to the end, so the garbage collector need never look at it."""
    gc.disable()
    try:
        with _first_one_alone(session.config):
            return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """After the long files come the others that start a node, and the quickest come last."""
    places = {f"tests/{name}": place for place, name in enumerate(LONG_FILES)}

    def place(item):
        others = len(places) + (not hasattr(item.module, "RunningNode"))
        return places.get(item.nodeid.partition("::")[0], others)

    items.sort(key=place)
