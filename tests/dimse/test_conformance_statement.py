"""The tables of docs/conformance.md say what the code does."""

import re

from scintra.audit.messages import KINDS
from scintra.dicom.deidentify import profile
from scintra.dicom.io import syntaxes
from scintra.dicom.io.encoding import IMPLEMENTATION_UID
from scintra.dimse.contexts import SERVICES
from scintra.store.catalog.search import SUPPORTED
from tests.support.tools import ROOT

STATEMENT = (ROOT / "docs" / "conformance.md").read_text()


def table(heading):
    section = STATEMENT.split(f"# {heading}\n")[1].split("\n#")[0]
    rows = re.findall(r"^\| (.*) \|$", section, re.MULTILINE)[2:]
    return [row.replace("`", "").split(" | ") for row in rows]


def test_services():
    stated = {uid: right for _, uid, _, right in table("Services") if uid != "any"}
    assert stated == {uid: rights[0] for uid, rights in SERVICES.items()}
    assert IMPLEMENTATION_UID in STATEMENT


def test_transfer_syntaxes():
    stated = {uid: (thinned, written) for _, uid, thinned, written in table("Transfer syntaxes")}
    assert stated == {
        uid: tuple(
            "yes" if uid in group else "no" for group in (syntaxes.LOSSLESS, syntaxes.WRITABLE)
        )
        for uid in (*syntaxes.LOSSLESS, *syntaxes.LOSSY)
    }


def test_query_keys():
    assert {
        key: level for level, keys in table("Query keys") for key in keys.split(", ")
    } == SUPPORTED


def test_audit_messages():
    stated = {event: (code.split()[0], action) for event, code, action in table("Audit messages")}
    assert stated == {event: (kind.id.value, kind.action) for event, kind in KINDS.items()}


def test_deidentification_options():
    assert table("De-identification") == [[c.value, c.meaning] for c in profile.METHODS]
