import html
import re
from contextlib import contextmanager

import pytest

from scintra.cli.opening import opened
from scintra.store.maintenance.retention import expire as expire_old
from tests.support.confirming import confirm
from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import scan
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import free_port, wait_for
from tests.support.web import Web, add_user

RULES = [
    HALF | {"send_to": ["pacs"]},
    {"name": "forward", "when": {"called_ae": "ONWARD"}, "send_original_to": ["pacs"]},
    HALF
    | {
        "name": "both",
        "when": {"called_ae": "BOTH"},
        "send_to": ["pacs"],
        "send_original_to": ["pacs"],
    },
]


class ConsoleUser:
    """One node for all tests, so each test has patients and UIDs of its own."""

    def __init__(self, node, pacs):
        self.node, self.pacs, self.web = node, pacs, Web(node.console)
        self.web.sign_in("ada")

    def send(self, uid, name, called="ONWARD", wait=True, **attributes):
        """Gives the object's number."""
        own = {"PatientID": name.split("^")[0].upper(), "StudyInstanceUID": f"1.2.{uid}"}
        dataset = scan(PatientName=name, SOPInstanceUID=f"1.3.{uid}", **own | attributes)
        assert send(self.node.port, dataset, called=called) == [0]
        if wait:
            self.node.wait_until_idle()
        return self.node.column("max(id) FROM objects WHERE source_id IS NULL")[0]

    @contextmanager
    def with_config(self, **sections):
        before = self.node.settings
        self._reload(before | sections)
        try:
            yield
        finally:
            self._reload(before)

    def _reload(self, settings):
        self.node.settings = settings
        self.node.write_config()
        assert self.node.reload()["event"] == "reloaded"

    def at_the_pacs(self, uid):
        self.node.wait_until_idle()
        return [str(d.PatientName) for d in self.pacs.offered if d.SOPInstanceUID == f"1.3.{uid}"]

    def read(self, path):
        answer = self.web.get(path)
        assert answer.status == 200
        return visible_text(answer.text)

    def search(self, wanted):
        """Gives the text of each line, and the address that it leads to."""
        page = self.web.post("studies", q=wanted).text
        lines = re.findall(r'<tr>\s*<td><a href="/(.*?)">(.*?)</tr>', page, re.DOTALL)
        return {visible_text(line): address for address, line in lines}

    def press(self, path, label, **having):
        """Gives what the button asked before it acted."""
        (question, action, fields), *_ = self.buttons(path, label, **having)
        answer = self.web.post(action, **fields)
        assert answer.status == 200, visible_text(answer.text)
        return question

    def buttons(self, path, label, **having):
        found = []
        for form in re.findall("<form.*?</form>", self.web.get(path).text, re.DOTALL):
            pairs = re.findall(r'name="(\w+)" value="(.*?)"', form)
            fields = {name: html.unescape(value) for name, value in pairs}
            if f"<button>{label}<" in form and all(fields[k] == str(v) for k, v in having.items()):
                question = html.unescape("".join(re.findall('data-confirm="(.*?)"', form)))
                found.append((question, re.search(r'action="/(\w+)"', form)[1], fields))
        return found


def visible_text(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


@pytest.fixture(scope="module")
def site(tmp_path_factory, module_backend):
    with ScriptedPacs() as pacs:
        folder = tmp_path_factory.mktemp("node")
        node = RunningNode(folder, pacs.port, node=module_backend, rules=RULES, console={"port": 0})
        add_user(node, "ada", "administrator")
        with node:
            yield ConsoleUser(node, pacs)


@pytest.mark.parametrize(
    ("uid", "first", "second"),
    [
        (10, {"PatientID": ""}, {"PatientID": ""}),
        (11, {"PatientID": "A"}, {"PatientID": "B"}),
        (12, {"PatientID": "0"}, {"PatientID": "0"}),
    ],
)
def test_two_patients_with_one_study_uid_are_listed_and_counted_apart(site, uid, first, second):
    study = {"StudyInstanceUID": f"1.2.{uid}"}
    annas = [site.send(f"{uid}.{n}", "Adams^Anna", **study, **first) for n in (1, 2)]
    bert = site.send(f"{uid}.3", "Brown^Bert", **study, **second)
    (his, his_page), (hers, her_page) = site.search(f"1.2.{uid}").items()
    assert re.fullmatch("Brown, Bert .* 1 done", his)
    assert re.fullmatch("Adams, Anna .* 2 done", hers)
    for page, own in ((her_page, annas), (his_page, [bert])):
        assert re.findall(r'href="/objects/(\d+)"', site.web.get(page).text) == list(map(str, own))


def test_a_scan_sent_to_a_second_ae_title_shows_what_was_done_for_it(site):
    first, again = site.send(20, "Clark^Cora"), site.send(20, "Clark^Cora", "HALF")
    history = site.read(f"objects/{again}")
    assert f"It repeats object {first}" in history
    assert "The original to pacs delivered" in history
    assert "SIM 50% to pacs delivered" in history
    assert site.read(f"studies/{again}").count("SIM 50% pacs: delivered") == 2


def test_an_object_that_was_set_aside_replaces_another_only_after_a_warning(site):
    anna, bert = site.send(30, "Evans^Anna"), site.send(30, "Ford^Bert")
    hers, his = f"object {anna} (Evans, Anna, ID EVANS)", f"object {bert} (Ford, Bert, ID FORD)"
    assert "rules as they were when it arrived (forward)" in site.read(f"objects/{bert}")
    assert "will replace" not in site.press("problems", "Keep the first", object=bert)
    for page in ("problems", f"objects/{bert}"):
        assert site.buttons(page, "Route again", object=bert) == []
    assert site.web.post("route", object=bert).status == 400
    assert site.web.post("settle", object=bert, keep="latest").status == 400
    assert site.at_the_pacs(30) == ["Evans^Anna"]

    warning = f"At pacs, {his} will replace {hers}. The patient's name or ID differs."
    assert warning in site.read(f"objects/{bert}")
    assert warning in site.press(f"objects/{bert}", "Keep the second")
    assert site.at_the_pacs(30) == ["Evans^Anna", "Ford^Bert"]
    assert f"Before it: object {anna} of Evans, Anna" in site.read(f"objects/{bert}")
    assert f"Object {bert} has taken this object's place" in site.read(f"objects/{anna}")

    assert site.buttons(f"objects/{anna}", "Send again") == []
    assert f"At pacs, {hers} will replace {his}" in site.press(f"objects/{anna}", "Keep the first")
    assert site.at_the_pacs(30) == ["Evans^Anna", "Ford^Bert", "Evans^Anna"]
    assert site.read(f"objects/{anna}").count("A settled conflict") == 1
    assert site.press(f"objects/{anna}", "Send again") == ""
    assert site.at_the_pacs(30)[3:] == ["Evans^Anna"]


def test_when_both_are_kept_sending_either_again_says_whom_it_replaces(site):
    anna, bert = site.send(31, "Evans^Anna"), site.send(31, "Ford^Bert")
    assert f"will replace object {anna} (Evans" in site.press("problems", "Keep both", object=bert)
    assert site.at_the_pacs(31) == ["Evans^Anna", "Ford^Bert"]
    assert f"will replace object {bert} (Ford" in site.press(f"objects/{anna}", "Send again")
    assert site.at_the_pacs(31)[2:] == ["Evans^Anna"]
    assert site.web.post("resend", object=bert, destination="pacs").status == 400
    assert f"will replace object {anna} (Evans" in site.press(f"objects/{bert}", "Send again")
    assert site.at_the_pacs(31)[3:] == ["Ford^Bert"]


def test_queueing_a_cancelled_delivery_says_whom_it_replaces(site):
    site.web.post("pause", destination="pacs", paused="yes")
    anna = site.send(32, "Evans^Anna", wait=False)
    site.press("problems", "Cancel", object=anna)
    site.web.post("pause", destination="pacs", paused="no")
    bert = site.send(32, "Ford^Bert")
    assert "will replace" not in site.press("problems", "Keep both", object=bert)
    assert site.at_the_pacs(32) == ["Ford^Bert"]
    preview = site.read("confirm?action=retry&state=cancelled&to=pacs")
    assert f"will replace object {bert} (Ford" in preview
    assert f"will replace object {bert} (Ford" in site.press("problems", "Queue again", object=anna)
    assert site.at_the_pacs(32) == ["Ford^Bert", "Evans^Anna"]


def test_a_correction_and_what_it_corrects_each_keep_their_history(site):
    first = site.send(40, "Green^Gil", "HALF", PatientWeight=70)
    second = site.send(40, "Green^Gil", "HALF", PatientWeight=80)
    old, new = site.read(f"objects/{first}"), site.read(f"objects/{second}")
    assert f"It corrects object {first}" in new
    assert f"Object {second} has taken this object's place" in old
    assert "SIM 50% to pacs delivered" in old
    assert "SIM 50% to pacs delivered" in new
    assert site.press(f"objects/{second}", "Send again") == ""
    assert "is not the current object" in site.press(f"objects/{first}", "Send again")


def test_cancelled_deliveries_are_listed_and_queued_again_together(site):
    site.web.post("pause", destination="pacs", paused="yes")
    for n in range(12):
        site.send(f"50.{n}", f"Hill^Number{n}x", wait=False)
    assert "cancels 12 waiting deliveries to pacs" in confirm(site.web, "problems", "Cancel all")[0]
    site.web.post("pause", destination="pacs", paused="no")
    page = site.web.get("problems").text
    assert "Cancelled deliveries to pacs 12 not sent" in visible_text(page)
    more = html.unescape(re.search(r'href="(.*?)">More cancelled', page)[1])
    listed = re.findall(r"Number(\d+)x", page + site.read(more[1:]))
    assert listed == list(map(str, range(12)))
    confirm(site.web, "problems", "Queue all again")
    assert [len(site.at_the_pacs(f"50.{n}")) for n in range(12)] == [1] * 12
    assert "Cancelled deliveries" not in site.read("problems")


def test_cancelling_the_originals_delivery_leaves_its_results_queued(site):
    site.web.post("pause", destination="pacs", paused="yes")
    number = site.send(51, "Hill^Hal", "BOTH", wait=False)
    wait_for(lambda: "waiting" not in site.node.states())
    site.press(f"objects/{number}", "Cancel", object=number)
    site.web.post("pause", destination="pacs", paused="no")
    assert site.at_the_pacs(51) == []
    assert "SIM 50% to pacs delivered" in site.read(f"objects/{number}")
    site.press(f"objects/{number}", "Queue again")
    assert site.at_the_pacs(51) == ["Hill^Hal"]


def expire(site, number, **retention):
    """An object and its results are a year old, and retention runs."""
    its_own = f"id = {number} OR source_id = {number}"
    site.node.sql(f"UPDATE objects SET created = '2020-01-01T00:00:00.000+00:00' WHERE {its_own}")
    with opened(site.node.config) as (config, store):
        keeping = config.retention.model_copy(update=retention)
        assert expire_old(store, config.model_copy(update={"retention": keeping}))


def test_the_history_is_still_shown_when_results_have_expired(site):
    number = site.send(60, "Irwin^Ida", "BOTH")
    expire(site, number, results_days=30)
    history = site.read(f"objects/{number}")
    assert re.search(r"SIM 50% object \d+, made [-\d: ]+ expired", history)
    assert "SIM 50% to pacs delivered" in history
    assert [fields["object"] for *_, fields in site.buttons(f"objects/{number}", "Send again")] == [
        str(number)
    ]
    assert "SIM 50% (expired) pacs: delivered" in site.read(f"studies/{number}")


def test_a_study_is_found_and_its_results_shown_when_the_original_has_expired(site):
    number = site.send(70, "Jones^Jo", "BOTH", AccessionNumber="ACC70", StudyDate="20190203")
    expire(site, number, originals_days=30)
    for wanted in ("jones", "JONES", "ACC70", "1.2.70", ""):
        (line, address), *_ = site.search(wanted).items()
        assert re.fullmatch("Jones, Jo .* 1 expired", line)
    assert "expired SIM 50% pacs: delivered" in site.read(address)
    for page in (f"objects/{number}", f"objects/{number + 1}"):
        history = site.read(page)
        assert "The original to pacs delivered" in history
        assert "Retention deleted this object's file" in history
        assert site.buttons(page, "Route again") == []
    (shown,) = re.findall(r'value="(\d+)" data-label', site.web.get(f"objects/{number}").text)
    assert site.web.get(f"objects/{shown}/frames/1").status == 200
    assert "received camera Jones, Jo" in site.read(f"audit?patient_of={number}")

    # As the upgrade leaves an original that had expired before it.
    lost = ("accession", "study_date", "series_description", "modality", "frames")
    emptied = ", ".join(f"{column} = ''" for column in lost)
    unknown = "plan = NULL, peer = NULL, called_ae = NULL, calling_ae = NULL"
    site.node.sql(f"UPDATE expired_objects SET {emptied}, {unknown} WHERE id = {number}")
    assert "None" not in site.read(address) + site.read(f"objects/{number}")
    assert list(site.search("2019-02-03").values()) == [address]
    assert "SIM 50% to pacs delivered" in site.read(f"objects/{number}")


def test_settling_does_not_warn_of_a_destination_that_the_rules_no_longer_allow(site):
    site.send(80, "King^Anna")
    bert = site.send(80, "Lewis^Bert", "SCINTRA")
    assert "At pacs" in site.buttons("problems", "Keep the second", object=bert)[0][0]
    with site.with_config(rules=[]):
        question = site.press("problems", "Keep the second", object=bert)
    assert site.at_the_pacs(80) == ["King^Anna"]
    assert "will replace" not in question


def test_settling_warns_of_the_destinations_of_a_first_object_that_has_expired(site):
    anna = site.send(81, "King^Anna", "BOTH")
    expire(site, anna, originals_days=30)
    bert = site.send(81, "Lewis^Bert", "SCINTRA")
    question = site.press("problems", "Keep the second", object=bert)
    assert site.at_the_pacs(81) == ["King^Anna", "Lewis^Bert"]
    assert f"At pacs, object {bert} (Lewis, Bert, ID LEWIS) will replace object {anna}" in question


def test_settling_warns_of_the_destinations_that_a_repeat_of_the_second_asked_for(site):
    anna, bert = site.send(82, "King^Anna"), site.send(82, "Lewis^Bert", "SCINTRA")
    site.send(82, "Lewis^Bert", "ONWARD")
    question = site.press("problems", "Keep both", object=bert)
    assert site.at_the_pacs(82) == ["King^Anna", "Lewis^Bert"]
    assert f"will replace object {anna} (King" in question


def test_a_settled_conflict_can_be_changed_after_the_second_was_corrected(site):
    anna, bert = site.send(83, "King^Anna"), site.send(83, "Lewis^Bert", PatientWeight=70)
    site.press("problems", "Keep the second", object=bert)
    corrected = site.send(83, "Lewis^Bert", PatientWeight=80)
    question = site.press(f"objects/{anna}", "Keep the first")
    assert site.at_the_pacs(83) == ["King^Anna", "Lewis^Bert", "Lewis^Bert", "King^Anna"]
    assert f"will replace object {corrected} (Lewis" in question


def test_nothing_is_queued_again_for_a_destination_that_has_left_the_config(site):
    peers = site.node.settings["peers"] | {"old": peer("OLD", free_port())}
    number = site.send(90, "Moore^Mia", "SCINTRA")
    with site.with_config(peers=peers):
        site.web.post("pause", destination="old", paused="yes")
        site.web.post("resend", object=number, destination="old")
        site.web.post("cancel", destination="old")
    try:
        assert site.web.post("retry", object=number, destination="old").status == 400
        assert site.buttons("problems", "Queue again", destination="old") == []
    finally:
        site.node.sql("DELETE FROM deliveries WHERE destination = 'old'")
