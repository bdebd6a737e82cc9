"""Reading studies. A script gives every answer in these tests, not a human reader."""

import base64
import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.objects import save, scan
from tests.support.tools import scintra


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for n in range(7):
        save(scan(n, PatientName="Secret^Sam"), folder / f"Secret {n}")
    save(scan(7, "GATED"), folder / "Secret heart")
    return folder


def make_study(scans, out, *options, cold=False):
    done = scintra("study", scans, out, "--denoise", "gaussian", *options, cold=cold)
    assert done.returncode == 0, done.stderr
    return (out / "reader.html").read_text(), json.loads((out / "key.json").read_text())


def images_in(page):
    found = re.findall(r'<template data-shape="(.*?)">(.*?)</template>', page)
    return [
        [
            np.frombuffer(base64.b64decode(i), np.uint8).reshape(list(map(int, shape.split())))
            for i in images.split()
        ]
        for shape, images in found
    ]


def test_the_readers_file_does_not_reveal_the_key(scans, tmp_path):
    made = [
        make_study(scans, tmp_path / str(seed), "--seed", seed, "-f", fraction)
        for seed, fraction in ((1, 0.25), (2, 0.1), (3, 0.25))
    ]
    # Except for its pixels and its ID, the file is the same for every key and fraction.
    without_images = {
        re.sub(r'<template.*?</template>|data-study="\w+"', "", page) for page, _ in made
    }
    assert len(without_images) == 1
    assert len({len(page) for page, _ in made}) == 1
    assert not re.search(
        r"(?i)secret|phantom|gaussian|denois|tested|\d%(?!;)|seed", without_images.pop()
    )
    orders = [[case["file"] for case in key["cases"]] for _, key in made]
    sides = [tuple(case["tested"] for case in key["cases"]) for _, key in made]
    assert len({tuple(order) for order in [*orders, sorted(orders[0])]}) == 4
    assert len(set(sides)) == 3
    assert {each.count("left") for each in sides} == {4}
    for case in images_in(made[0][0]):
        means = [np.square(image, dtype=float).mean() for image in case]
        assert max(means) < 1.05 * min(means)
    assert make_study(scans, tmp_path / "again", "--seed", 1, cold=True)[0] == made[0][0]


def test_the_key_matches_the_images_and_the_reference_has_independent_noise(scans, tmp_path):
    page, key = make_study(scans, tmp_path / "study", "--seed", 4)
    correlations = []
    for case, images in zip(key["cases"], images_in(page), strict=True):
        detail = [np.diff(np.diff(i.astype(float) ** 2, axis=1), axis=2).ravel() for i in images]
        tested, reference, plain = detail if case["tested"] == "left" else detail[::-1]
        assert tested.std() < reference.std() < plain.std()
        correlations.append(np.corrcoef(reference, plain)[0, 1])
    assert abs(np.mean(correlations)) < 0.05  # against the whole scan, it would be 0.5


def test_a_study_can_be_made_read_in_a_browser_and_scored(scans, tmp_path):
    study = tmp_path / "study"
    _, key = make_study(scans, study, "--form", "preference")
    tested = [case["tested"] for case in key["cases"]]
    opposite = ["left" if side == "right" else "right" for side in tested]
    scripts = {"=One": tested, "Two": [*tested[:5], *opposite[5:7], "neither"]}
    with chromium() as browser:
        page = browser.new_page(offline=True)

        def start(reader):
            page.goto((study / "reader.html").as_uri())
            page.get_by_label("Your name").fill(reader)
            page.keyboard.press("Enter")

        def shown():
            return page.locator("canvas").first.evaluate("canvas => canvas.toDataURL()")

        for reader, answers in scripts.items():
            start(reader)
            for case, answer in zip(key["cases"], answers, strict=True):
                before = shown()
                page.get_by_label("Frame" if "heart" in case["file"] else "Upper level").press(
                    "ArrowRight"
                )
                assert shown() != before
                page.keyboard.press({"left": "1", "neither": "2", "right": "3"}[answer])
            start(reader)
            expect(page.get_by_role("status")).to_contain_text("all answered")
            with page.expect_download() as saved:
                page.get_by_role("button", name="Save answers").click()
            saved.value.save_as(tmp_path / saved.value.suggested_filename)
    files = sorted(tmp_path.glob("answers-*.json"))
    found = json.loads(scintra("study", "score", study, *files, "--json").stdout)
    shares = {row["reader"]: row for row in found["shares"]}
    assert [shares[f"{name} (scripted)"]["share"] for name in scripts] == [1, 5 / 7]
    assert shares["=One (scripted)"]["share_low"] == pytest.approx(0.025 ** (1 / 8))
    assert (shares["the majority"]["tested"], found["agreement"][0]["agreed"]) == (6, 5 / 8)
    assert "answers are scripted" in (study / "scores.html").read_text()
    assert "'=One" in (study / "scores-shares.csv").read_text()
    assert "second file" in scintra("study", "score", study, files[0], files[0]).stderr
    assert "already" in scintra("study", scans, study).stderr
    make_study(scans, tmp_path / "other")
    assert "another study" in scintra("study", "score", tmp_path / "other", files[0]).stderr
