import html
import json
import re

import pytest
from typer.testing import CliRunner

from scintra.cli import build_app
from tests.support.node import RunningNode
from tests.support.objects import scan
from tests.support.peers import send
from tests.support.web import Web, add_user

PATIENTS = [  # as objects 1, 2, 3 and so on
    ("Äb-17", "Adams^Anna"),
    ("", "Brown^Bert"),
    ("", "Clark^Cora"),
    ("P1", "Study^P1"),
    ("P10", "Study^P10"),
    ("P1", "Davis^Dan"),
    ("", ""),
    ("", ""),
    ("", "BROWN^BERT^^"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory, module_backend):
    """It has no rules, so every object is listed among the problems."""
    folder = tmp_path_factory.mktemp("node")
    with RunningNode(folder, node=module_backend, rules=[], console={"port": 0}) as node:
        add_user(node, "vic", "viewer")
        scans = (
            scan(n, PatientID=number, PatientName=name, StudyInstanceUID=f"1.2.{n}")
            for n, (number, name) in enumerate(PATIENTS, 1)
        )
        send(node.port, *scans, called="SCINTRA")
        yield node


@pytest.fixture(scope="module")
def web(site):
    web = Web(site.console)
    web.sign_in("vic")
    return web


def links(answer):
    return [html.unescape(to) for to in re.findall(r'(?:href|action|src)="/?([^"]*)"', answer.text)]


def objects_in(answer):
    return {int(number) for number in re.findall(r'href="/objects/(\d+)"', answer.text)}


def names_recorded_by(site, view):
    (last,) = site.column("max(number) FROM audit")
    assert view().status == 200
    return set(site.column(f"patient_name FROM audit WHERE number > {last} AND event = 'viewed'"))


@pytest.mark.parametrize("path", ["studies", "problems", "audit?event=received"])
def test_each_patient_in_a_list_is_recorded(site, web, path):
    assert names_recorded_by(site, lambda: web.get(path)) == {name for _, name in PATIENTS}


def test_a_search_is_recorded_under_the_patients_that_it_found(site, web):
    assert names_recorded_by(site, lambda: web.post("studies", q="ada")) == {"", "Adams^Anna"}


def test_reading_the_trail_does_not_fill_its_first_page(web):
    for _ in range(7):
        web.get("studies")
    assert "listed=true" not in web.get("audit").text
    assert "listed=true" in web.get("audit?patient_of=1").text


@pytest.mark.parametrize(
    ("number", "own"), [(1, {1}), (2, {2, 9}), (3, {3}), (4, {4}), (6, {6}), (7, {7}), (9, {2, 9})]
)
def test_a_patients_trail_has_no_records_of_another_patient(web, number, own):
    (link,) = (to for to in links(web.get(f"studies/{number}")) if to.startswith("audit?"))
    trail = web.get(f"{link}&event=received")
    assert objects_in(trail) == own
    assert ("records under another name" in trail.text) == (number in (4, 6))


def test_the_trails_filter_ignores_letter_case(web):
    assert objects_in(web.post("audit", patient_id="äB-17", event="received")) == {1}
    assert objects_in(web.post("audit", patient_id="p1", event="received")) == {4, 6}
    assert objects_in(web.post("audit", patient_id="äb 17", event="received")) == {1}
    assert objects_in(web.post("audit", patient_id="17", event="received")) == set()


@pytest.mark.parametrize(
    ("typed", "expected"), [("anna ADÁMS", {1}), ("own", {2, 9}), ("dan", {6}), ("study", {4, 5})]
)
def test_the_trail_is_searched_by_any_part_of_a_name(web, typed, expected):
    assert objects_in(web.post("audit", patient_id=typed, event="received")) == expected


def test_the_trail_is_filtered_by_days(web):
    def received(dates):
        return objects_in(web.post("audit", dates=dates, event="received"))

    everything = set(range(1, len(PATIENTS) + 1))
    assert received("since yesterday") == received("2020 to today") == everything
    assert received("before yesterday") == received("after today") == received("Jan 2020") == set()
    unclear = web.post("audit", dates="Adams", event="received")
    assert ("is not a date" in unclear.text, objects_in(unclear)) == (True, set())
    assert "Adams" not in unclear.url


def test_no_address_holds_a_name_or_an_id(web):
    found, trail = web.post("studies", q="Adams"), web.post("audit", patient_id="Äb-17")
    pages = [found, trail, web.get("studies/1"), web.get("objects/1"), web.get("problems")]
    for page in pages:
        assert "Adams, Anna" in page.text
        assert not re.search("adams|b-17", " ".join([page.url, *links(page)]), re.IGNORECASE)
        assert all('method="post"' in form for form in re.findall("<form[^>]*>", page.text))
    web.post("studies", q="Brown")
    again = web.get(found.url).text
    assert ("Adams, Anna" in again, "Brown" in again) == (True, False)
    assert web.get("studies?search=1").status == 404


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--patient", "p1"], [4, 6]),
        (["--patient", " äB-17 "], [1]),
        (["--patient", "bert, brown"], [2, 9]),
        (["--patient", "^"], []),
        (["--name", "p1"], [4, 5]),
        (["--patient", "P1", "--name", "davis"], [6]),
        (["--patient", ""], None),
        (["--patient", " "], None),
    ],
)
def test_the_command_gives_only_the_patient_that_was_asked_for(site, options, expected):
    command = ["audit", "-c", str(site.config), "--json", "--event", "received", *options]
    done = CliRunner().invoke(build_app(), command)
    if expected is None:
        assert "--patient is empty" in str(done.exception)
    else:
        assert [record["details"]["object"] for record in json.loads(done.stdout)] == expected


def test_a_link_with_a_name_in_it_does_not_carry_the_name_to_the_sign_in_page(site):
    asked = Web(site.console).get("audit?patient_id=Adams&event=received")
    assert asked.url == "sign-in?back=%2Faudit%3Fevent%3Dreceived"
