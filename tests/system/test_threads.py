import threading

import pytest

from scintra.system import troubles
from scintra.system.threads import notice_other_threads, start_thread
from tests.support.tools import wait_for


@pytest.fixture(autouse=True)
def _no_troubles():
    troubles.clear_all()
    yield
    troubles.clear_all()


@pytest.mark.parametrize("fault", [ValueError("DOE^JOHN"), SystemExit()])
def test_a_thread_that_raises_is_reported_and_started_again(fault):
    seen = []

    def run():
        seen.append(troubles.current())
        if len(seen) == 1:
            raise fault

    start_thread("listening", run, vital=True).join()
    [trouble] = seen[1]
    assert (trouble.subject, trouble.vital, "DOE" in trouble.reason) == ("listening", True, False)
    assert troubles.current() == []


def test_the_failure_of_a_librarys_thread_is_reported(monkeypatch):
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    notice_other_threads()
    thread = threading.Thread(target=lambda: 1 / 0)
    thread.start()
    thread.join()
    assert "ZeroDivisionError" in troubles.current()[0].reason


def test_work_that_is_stuck_is_a_trouble_until_it_ends():
    with troubles.if_slower_than(0.01, "writing", vital=True):
        assert wait_for(troubles.current)[0].vital
    assert troubles.current() == []


def test_a_temporary_trouble_ends_by_itself():
    troubles.report("an unknown caller", "unknown", for_seconds=0.01)
    wait_for(lambda: not troubles.current())
