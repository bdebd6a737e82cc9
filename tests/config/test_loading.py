import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies

from scintra.config.loading import load_config, parse_config, starter_for, template
from scintra.errors import ConfigError
from tests.support.tools import ROOT

CLEAN = """\
node:
  port: 11112
peers:
  pacs: {ae_title: PACS, host: 127.0.0.1, port: 104, may: [store]}
rules:
  - name: half
    when:
      acquisition: [WHOLE BODY]
      tags: {SeriesDescription: "*bone*"}
    thin:
      fractions: [0.5]
      simulate: time
    send_to: [pacs]
"""


def parse(text, encoding="utf-8"):
    return parse_config(text.encode(encoding), "site.yaml", Path("/etc/scintra"))


@pytest.mark.parametrize("path", sorted((ROOT / "config").iterdir()), ids=lambda path: path.name)
def test_the_examples_load(path):
    assert any(rule.thin for rule in load_config(path).rules)


def test_without_a_file_the_default_is_closed_to_other_machines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_config()
    assert (config.node.host, config.node.port) == ("127.0.0.1", 11112)
    assert config.called_ae_titles == ["SCINTRA", "SIM75", "SIM50", "SIM25"]
    assert config.node.data_dir == tmp_path / "scintra-data"
    (tmp_path / "scintra.yaml").write_bytes(template("starter"))
    assert load_config().called_ae_titles == ["SCINTRA", "HALF"]


def test_a_starter_in_etc_writes_only_where_the_service_can():
    config = parse(starter_for(Path("/etc/scintra/scintra.yaml")).decode())
    assert config.node.data_dir == Path("/var/lib/scintra")
    assert config.peers["results"].folder == Path("/var/lib/scintra/results")
    assert starter_for(Path("/home/ada/scintra.yaml")) == template("starter")


def test_one_port_can_be_used_on_two_addresses():
    assert parse("node: {host: 192.0.2.1, port: 8080}\nconsole:").console.port == 8080


def test_paths_are_relative_to_the_file():
    assert parse("node: {data_dir: data}").node.data_dir == Path("/etc/scintra/data")
    assert parse("peers: {}").node.data_dir == Path("/etc/scintra/scintra-data")


@pytest.mark.parametrize("title", ["NO", "0010", "1e3", "on", "1:30"])
def test_yaml_does_not_reinterpret_text(title):
    assert parse(CLEAN.replace("PACS", title)).peers["pacs"].ae_title == title


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "  \n"),
        ("node", "\ufeffnode"),
        ("[0.5]", "50%"),
        ("[0.5]", '["50 %"]'),
        ("[0.5]", ".50"),
        ("[WHOLE BODY]", "wholebody"),
        ("[store]", "Store"),
        ("time", "TIME"),
        ("send_to: [pacs]", "Send-To: pacs"),
        ("11112", '"11112"'),
        ("      simulate: time", "      <<: {simulate: time}"),
    ],
)
def test_a_file_as_people_type_it_reads_as_the_clean_one(old, new):
    assert parse(CLEAN.replace(old, new)) == parse(CLEAN)


def test_a_file_saved_as_utf_16_reads_as_the_clean_one():
    assert parse(CLEAN, "utf-16") == parse(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "line", "advice"),
    [
        ("fractions", "fraction", 11, "did you mean 'fractions'"),
        ("      simulate", "    simulate", 12, "belongs under thin"),
        ("simulate: time", "study: same", 12, "belongs under rules"),
        ("[0.5]", "[50]", 11, "did you mean 50%"),
        ("[0.5]", "0,5", 11, "write half as 0.5"),
        ("[0.5]", "[0,5]", 11, "write half as 0.5"),
        ("[0.5]", "[0.5, 50%]", 10, "use replicates"),
        ("[0.5]", "[0.6, 0.6]\n      draw: split", 10, "100% or less"),
        ("fractions: [0.5]", "target_counts: 500.000", 11, "500k"),
        ("time", "tme", 12, "did you mean 'time'"),
        ("send_to: [pacs]", "send_to: [pax]", 13, "no peer is named 'pax'"),
        (", port: 104", "", 13, "give that peer a port"),
        ("PACS", "A_TITLE_THAT_IS_TOO_LONG", 4, "1 to 16"),
        ("127.0.0.1", "127.0.0.1:104", 4, "port under its own key"),
        ("127.0.0.1", "10.0.0.300", 4, "not an address"),
        ("11112", "eleven", 2, "whole number"),
        ("11112", "11112\n  port: 104", 3, "given twice, first on line 2"),
        ("WHOLE BODY", "WHOLE BDY", 8, "did you mean 'WHOLE BODY'"),
        ("[WHOLE BODY]", "", 8, "no value"),
        ("[WHOLE BODY]", "[]", 8, "at least 1"),
        ("SeriesDescription", "SeriesDescripton", 9, "did you mean 'SeriesDescription'"),
        ('"*bone*"', "*bone*", 9, "in quotes"),
        ('"*bone*"', '{regex: "("}', 9, "not a regular expression"),
        ('SeriesDescription: "*bone*"', "StudyDate: {range: [01/02/2026, ~]}", 9, "2026-01-31"),
        ("  port: 11112", "\tport: 11112", 2, "not tabs"),
        ("port: 11112", "port:\N{NO-BREAK SPACE}11112", 2, "no-break spaces"),
        ("peers:", "console: {port: 11112}\npeers:", 3, "also node.port"),
        ("peers:", "tls: {port: 11112, certificate: a}\npeers:", 3, "also node.port"),
        ("peers:", "peers:\n  share: {folder: \\\\server\\physics}", 4, "mount the share"),
        ("peers:", "peers:\n  share: {folder: smb://server/physics}", 4, "mount the share"),
        ("port: 11112", "data_dir: D:\\scintra", 2, "Windows path"),
        ("port: 11112", "data_dir: $HOME/data", 2, "write it in full"),
        ("node:", "```yaml\nnode:", 1, "remove the lines"),
        ("    send_to", '    label: ""\n    send_to', 13, "not removed"),
        ("  - name: half\n   ", "  -", 6, "required"),
    ],
)
def test_a_fault_gives_the_file_the_line_and_a_fix(old, new, line, advice):
    with pytest.raises(ConfigError) as caught:
        parse(CLEAN.replace(old, new))
    first = str(caught.value).splitlines()[0]
    assert first.startswith(f"site.yaml:{line}: ")
    assert advice in first


def test_a_file_in_another_encoding_gets_a_message_that_says_so():
    with pytest.raises(ConfigError, match=r"site\.yaml:14: .*UTF-8"):
        parse(CLEAN + "# früh\n", "cp1252")


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 5000,
        "a: &a [*a]",
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
        "#" * 2**21,
    ],
    ids=["deep", "circular", "billion laughs", "large"],
)
def test_a_file_past_a_limit_is_refused(text):
    with pytest.raises(ConfigError, match=r"nests|limit"):
        parse(text)


@settings(max_examples=400)
@given(
    strategies.integers(0, len(CLEAN)),
    strategies.integers(0, 12),
    strategies.text(":-[]{},&*!|>~#'\" \n0.a%", max_size=4),
)
def test_any_edit_gives_a_config_or_a_located_message(at, removed, added):
    message = "site.yaml:1"
    with contextlib.suppress(pytest.fail.Exception):
        with pytest.raises(ConfigError) as caught:
            parse(CLEAN[:at] + added + CLEAN[at + removed :])
        message = str(caught.value)
    assert message.startswith("site.yaml:")
