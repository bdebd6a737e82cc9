"""Actions on a series, a study or a filter, on a catalog with no node."""

import json
import socket
from datetime import date, timedelta
from itertools import count

import pytest

from scintra.admin import Administrator, AlreadyConfirmedError
from scintra.config.loading import load_config
from scintra.config.model import Retention
from scintra.errors import UsageError
from scintra.routing.bulk import Request, Verb
from scintra.store.catalog import deliveries, object_rows
from scintra.store.catalog.backlog import read_backlog
from scintra.store.catalog.keys import COLUMNS
from scintra.store.catalog.rows import Description
from scintra.store.catalog.selection import Filter
from scintra.store.maintenance.retention import expire
from scintra.store.store import Store
from tests.support.node import RunningNode


class Catalog:
    def __init__(self, node, admin):
        self.node, self.admin, self._uids = node, admin, count(1)

    def add(self, state, sent=None, times=1, **given):
        """`sent` is the state of its delivery to the PACS. Gives the last object's number."""
        described = {name: given.pop(name) for name in COLUMNS if name in given}
        values = {"peer": "camera", "calling_ae": "CAM1", "called_ae": "HALF", "audience": "all"}

        def change(transaction):
            for _ in range(times):
                uid = f"2.25.{next(self._uids)}"
                columns = dict.fromkeys([*COLUMNS, "sha256", "checksum", "syntax"], "") | {
                    "size": 0
                }
                columns |= {"file": uid, "sop_uid": uid, "study_uid": "1.1"} | described
                own = given if "source_id" in given else values | {"state": state} | given
                number = object_rows.add_object(transaction, Description(**columns), **own)
                if sent:
                    deliveries.queue(transaction, number, uid, ["pacs"], wanted_by=None)
                    (row,) = deliveries.of_objects(transaction, [number])
                    deliveries.set_state(transaction, row, sent)
            return number

        return self.admin.store.commit(change)

    def preview(self, verb, states=(), most=None, **wanted):
        request = Request(verb, Filter(**wanted), states)
        preview, ticket = self.admin.preview(request, most)
        return preview, lambda: self.admin.confirm(request, preview.consent, ticket)[0]


@pytest.fixture
def catalog(tmp_path):
    node = RunningNode(tmp_path)
    config = load_config(node.config)
    with Store(config.node, create=True) as store:
        yield Catalog(node, Administrator(store, config, "ada", "192.0.2.7"))


def test_only_what_the_preview_showed_is_changed_and_only_once(catalog):
    first = catalog.add("done", "failed")
    catalog.add("done", "failed")
    catalog.add("failed")
    preview, confirm = catalog.preview(Verb.RETRY)
    assert preview.effect == "This queues 1 failed object and 2 failed deliveries to pacs again."
    catalog.add("failed", "failed")
    catalog.admin.cancel([first])
    outcome = confirm()
    assert (outcome.objects, outcome.deliveries, len(outcome.skipped)) == (1, 1, 1)
    assert catalog.node.states() == ["done", "done", "waiting", "failed"]
    assert catalog.node.delivery_states() == ["cancelled", "waiting", "failed"]
    catalog.node.sql("UPDATE deliveries SET state = 'failed'")
    with pytest.raises(AlreadyConfirmedError):
        confirm()
    assert catalog.node.delivery_states() == ["failed"] * 3
    who = {
        (r["event"], r["details"]["user"], r["details"]["address"]) for r in catalog.node.audit()
    }
    events = "cancelled", "bulk-started", "retried", "bulk-finished"
    assert who == {(event, "ada", "192.0.2.7") for event in events}


def test_each_part_of_a_filter_narrows_it_and_results_go_with_their_original(catalog):
    anna = catalog.add("done", "waiting", patient_id="A", series_uid="1.1.1")
    result = catalog.add(None, "waiting", source_id=anna, study_uid="9", series_uid="9.1")
    other_series = catalog.add("done", "waiting", patient_id="A", series_uid="1.1.2", peer="pacs")
    bert = catalog.add("done", "waiting", patient_id="B", series_uid="1.1.1", called_ae="OTHER")
    member, today = object_rows.get_object(catalog.admin.store, anna), date.today()
    day = timedelta(days=1)
    for wanted, expected in (
        ({"study_of": member}, [anna, result, other_series]),
        ({"study_of": member, "series_uid": "1.1.1"}, [anna, result]),
        ({"study_uid": "1.1"}, [anna, result, other_series, bert]),
        ({"series_uid": "9.1"}, [result]),
        ({"patient_id": "B"}, [bert]),
        ({"sender": "Camera"}, [anna, result, bert]),
        ({"sender": "cam1", "called_ae": "other"}, [bert]),
        ({"since": today - day, "until": today + day}, [anna, result, other_series, bert]),
        ({"since": today + 2 * day}, []),
        ({"until": today - 2 * day}, []),
        ({"destination": "pacs", "patient_id": "B"}, [bert]),
    ):
        preview, _ = catalog.preview(Verb.CANCEL, **wanted)
        assert [match.object_id for match in preview.deliveries] == expected, wanted


def test_many_are_changed_in_short_transactions_and_a_page_counts_to_a_limit(catalog):
    catalog.add("refused", "waiting", times=60)
    backlog = read_backlog(catalog.admin.store, {"pacs": False}, "here", 50)
    counts = backlog.objects_by_state["refused"], backlog.queues["pacs"]["waiting"]
    assert list(map(str, counts)) == ["over 50"] * 2
    assert catalog.preview(Verb.DISMISS, most=59)[0].is_partial
    assert not catalog.preview(Verb.DISMISS, most=60)[0].is_partial
    sizes = []
    catalog.admin.store.on_audit(lambda entries: sizes.append(len(entries)))
    assert catalog.admin.cancel(destination="pacs") == (0, 60)
    assert max(sizes) == 25


def test_a_dismissed_object_keeps_its_reason_and_is_still_an_only_copy(catalog):
    only_copy = catalog.add("refused", reason="it is not raw")
    catalog.add("refused", "delivered")
    failed = catalog.add("failed", reason="a fault")
    assert catalog.preview(Verb.DISMISS)[1]().objects == 2
    with pytest.raises(UsageError, match="its state is failed"):
        catalog.admin.dismiss(failed)
    status = catalog.node.status()
    assert (status["objects"]["dismissed"], status["objects"]["refused"]) == (2, 0)
    assert [problem["id"] for problem in status["object_problems"]] == [failed]
    soon = {"retention": Retention(originals_days=1)}
    catalog.node.sql("UPDATE objects SET created = '2020'")
    assert expire(catalog.admin.store, catalog.admin.config.model_copy(update=soon)) == 1
    kept = catalog.node.sql("SELECT id, fate, reason FROM objects ORDER BY id")
    assert kept[0] == (only_copy, "dismissed", "it is not raw")


def test_a_replacement_that_the_preview_did_not_name_is_skipped(catalog):
    catalog.add("done", "cancelled", sop_uid="1.5", patient_id="A")
    preview, confirm = catalog.preview(Verb.RETRY, ("cancelled",))
    assert not preview.replacements
    catalog.add("done", "waiting", sop_uid="1.5", patient_id="B", relation="kept")
    assert confirm().skipped == [
        "object 1 to pacs: it would now replace another object at a destination"
    ]
    preview, confirm = catalog.preview(Verb.RETRY, ("cancelled",))
    ((replacement,),) = preview.replacements.values()
    assert (replacement.new.patient_id, replacement.old.patient_id) == ("A", "B")
    assert confirm().deliveries == 1


def test_a_command_asks_once_and_changes_nothing_without_a_yes(catalog):
    catalog.add("refused", times=2, series_uid="1.1.1", patient_name="Adams^Anna")
    catalog.add("refused", series_uid="1.1.2")
    command = "dismiss", "--series", " 1.1.1 ", "--state", "Refused"
    for refused in ({"input": "n\n"}, {"input": ""}):
        assert catalog.node.command(*command, **refused).returncode == 1
    shown = catalog.node.command(*command, "--dry-run").stdout
    assert "Adams^Anna" in shown
    assert "This takes 2 refused objects off the list" in shown
    assert catalog.node.states() == ["refused"] * 3
    assert "Done for 2 objects" in catalog.node.command(*command, input="y\n").stdout
    assert catalog.node.states() == ["dismissed", "dismissed", "refused"]
    assert catalog.node.command("dismiss", 3).returncode == 0
    records = json.loads(catalog.node.command("audit", "--json", "--event", "dismissed").stdout)
    assert [record["details"]["address"] for record in records] == [socket.gethostname()] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cancel", "--study", ""], "--study is empty"),
        (["cancel", "--since", "03/04/2027"], "year first"),
        (["cancel", "--state", "refused"], "choose from waiting, failed"),
        (["cancel", "1", "--all"], "can't be used with objects' numbers"),
        (["cancel", "--destination", "pacs", "--dry-run"], "needs a filter"),
        (["cancel", "--all", "--destination", "pac"], "did you mean 'pacs'"),
        (["route"], "give an object's number, or a filter"),
    ],
)
def test_a_filter_that_is_not_clear_changes_nothing(catalog, arguments, message):
    catalog.add("waiting", "waiting")
    done = catalog.node.command(*arguments, "--yes")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert catalog.node.states() == catalog.node.delivery_states() == ["waiting"]
