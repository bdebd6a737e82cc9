"""Make the stores that test_upgrade.py opens. Run it from the root of a checkout of the release:

    python -c "$(cat make_released_store.py)" format_1.tar.xz

The archive has a data folder for SQLite, and one with a dump for PostgreSQL, all of phantoms.
"""

import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import services
from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import scan
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import run, wait_for


def fill(node):
    def wait_for_workers():
        wait_for(lambda: "waiting" not in node.states())

    def last():
        return node.column("max(id) FROM objects WHERE fate = 'conflict'")[0]

    send(node.port, scan(0), scan(0), scan(0, PatientWeight=81))  # the last was taken for a repeat
    send(node.port, scan(1), called="POOL", calling="ARCHIVE")  # expires; its result waits
    send(node.port, scan(2), called="SCINTRA")
    for seed, keep in ((3, "first"), (4, "both"), (5, None)):
        send(node.port, scan(seed), scan(seed, PatientID=f"OTHER{seed}"))
        wait_for_workers()
        if keep:
            node.command("settle", last(), "--keep", keep)
    wait_for_workers()
    wait_for(lambda: node.delivery_states().count("waiting") == 1)
    wait_for(lambda: "archive" not in node.column("peer FROM objects"))
    send(node.port, scan(6), called="SCINTRA")
    node.command("purge", "--patient", scan(6).PatientID, "--yes")


def make(folder, **backend):
    (secret := folder.parent / "secret").write_text("0123456789abcdef" * 2)
    pool = {"name": "pool", "when": {"called_ae": "POOL"}, "thin": {"fractions": [0.5]}}
    pool |= {"send_to": ["pool"], "deidentify": {"secret_file": str(secret)}}
    peers = {"archive": peer("ARCHIVE", keeps_copy=True), "pool": peer("POOL", 9)}
    sections = {"peers": peers, "rules": [HALF | {"send_to": ["pacs"]}, pool], "node": backend}
    with (
        ScriptedPacs() as pacs,
        RunningNode(folder, pacs.port, **sections, retention={"originals_days": 1e-6}) as node,
    ):
        node.command("pause", "pool")
        fill(node)
    return node


with TemporaryDirectory() as scratch, services.postgres() as server:
    root, url = Path(scratch), server.new_database()
    make(root / "embedded").command("backup", root / "sqlite")
    shutil.copytree(make(root / "served", catalog_url=url).data, root / "postgresql")
    dump = run("pg_dump", "--inserts", "--no-owner", url).stdout.splitlines(keepends=True)
    (root / "catalog.sql").write_text("".join(line for line in dump if line[0] != "\\"))
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        for name in ("sqlite", "postgresql", "catalog.sql"):
            archive.add(root / name, name)
