"""`scintra explain` and the console's rule tester, beside a node's store."""

import json

import pytest

from tests.support.node import HALF, RunningNode
from tests.support.objects import save
from tests.support.peers import send
from tests.support.protocols import injection, small_scan, table
from tests.support.web import Web, add_user


@pytest.mark.long
def test_a_row_that_also_fits_a_stored_scan_of_another_person_is_noticed(tmp_path):
    table(tmp_path / "patients.csv", "Accession,MBq", "SAME,200")
    rules = [HALF | {"thin": {"targets": ["100MBq"], "patients": "patients.csv"}}]
    first, other = (small_scan(seed=n, AccessionNumber="SAME", **injection(0)) for n in (0, 1))
    node = RunningNode(tmp_path, rules=rules, console={"port": 0})

    def explain(scan):
        file = save(scan, tmp_path / "scan.dcm")
        done = node.command("explain", file, "--called-ae", "HALF", "--json")
        (verdict,) = json.loads(done.stdout)["rules"]
        return done.returncode, len(verdict["makes"]), verdict["refused"]

    assert explain(other) == (0, 1, None)
    assert not node.data.exists()
    with node:
        send(node.port, first)
        assert explain(first) == (0, 1, None)
        status, results, reason = explain(other)
        add_user(node, "ada", "administrator")
        send(node.port, other)
        node.wait_until_idle()
        (number,) = node.column("id FROM objects WHERE fate = 'refused'")
        (web := Web(node.console)).sign_in("ada")
        assert "different people" in web.post("rules", object=number).text
        assert node.audit("--event", "user-changed")[0]["details"]["address"]
    assert (status, results) == (1, 0)
    assert "line 2 of patients.csv fits the scans of different people" in reason
