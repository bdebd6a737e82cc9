"""`scintra demo`"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scintra.cli.output import print_table, say
from scintra.cli.serve import catch_signals, run_until_stopped
from scintra.errors import ScintraError
from scintra.system.user import user_name
from scintra.system.words import counted

if TYPE_CHECKING:
    from pydicom import Dataset

    from scintra.node import Node


def demo(
    folder: Annotated[Path, typer.Option(help="Where to leave the files.")] = Path("scintra-demo"),
    serve: Annotated[
        bool, typer.Option("--serve", help="Leave it running, with the console.")
    ] = False,
) -> None:
    """Send generated phantoms through a real node, and draw the results."""
    say("Generating phantoms (the first run also compiles Scintra's kernels)...")
    from scintra.demo.kernels import compiling_meanwhile
    from scintra.system.logs import configure_logging

    with compiling_meanwhile():
        from scintra.demo import run

        run.prepare_folder(folder)
        scans = run.acquire(folder)
        import_module("scintra.demo.picture")  # a slow import, done while the kernels compile
    with (folder / "node.log").open("w") as log:
        configure_logging(log)
        with run.running_node(folder, scans) as node:
            say(f"A camera sends {len(scans)} objects to the node on port {node.port}.")
            run.send_and_wait(node, scans)
            _report(folder, node, scans)
            if serve:
                _serve(folder, node)


def _serve(folder: Path, node: Node) -> None:
    import secrets

    from scintra.config.model import Console
    from scintra.store.catalog.accounts import User, remove_user, setting_user
    from scintra.web.server import WebServer

    signals, password = catch_signals(), secrets.token_urlsafe(12)
    node.store.commit(setting_user(user_name(), User("demo", "administrator"), password))
    with WebServer(node, Console(port=0)) as console:
        say()
        say(f"Console: {console.address}")
        say(f"Sign in as demo, with the password {password}")
        print("Ctrl-C ends the demo, and that login with it.", flush=True)
        run_until_stopped(node, folder / "scintra.yaml", signals)
    node.store.commit(lambda t: remove_user(t, user_name(), "demo"))


def _report(folder: Path, node: Node, scans: list[Dataset]) -> None:
    from scintra.demo import run
    from scintra.demo.picture import draw_comparison
    from scintra.store.catalog.audit_rows import verify
    from scintra.store.catalog.status import read_status

    status = read_status(node.store, [], most=len(scans))
    head, fault = verify(node.store)
    with_results = run.scans_with_results(folder, scans)
    reasons = {p["sop_uid"]: f"{p['fate']}: {p['reason']}" for p in status["object_problems"]}
    rows = []
    for scan, results in with_results:
        sent = [scan.SeriesDescription, scan.ImageType[2], scan.get("CountsAccumulated")]
        for result in results:
            label = result.SeriesDescription.removesuffix(scan.SeriesDescription).strip()
            rows.append([*sent, label or "a copy", result.get("CountsAccumulated")])
            sent = [None] * 3
        if not results:
            rows.append([*sent, "nothing", None])
    say()
    print_table(("Sent", "Type", "Counts", "The PACS got", "Counts"), rows)
    say()
    for scan in scans:
        if reason := reasons.get(scan.SOPInstanceUID):
            say(f"{scan.SeriesDescription!r} was {reason}.")
    if fault or status["objects"]["failed"] or status["deliveries"]["failed"]:
        raise ScintraError(f"the demo went wrong; see {folder / 'node.log'}")
    draw_comparison(with_results, folder / "comparison.png")
    say(f"The audit trail has {counted(head.number, 'record')}, and its chain verifies.")
    say()
    say(f"Picture: {folder / 'comparison.png'}")
    say(f"Files:   {folder / 'camera'} and {folder / 'pacs'}")
    say(f"Next:    scintra audit -c {folder / 'scintra.yaml'}")
