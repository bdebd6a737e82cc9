"""`scintra demo`"""

from pathlib import Path
from typing import Annotated

import typer

from scintra.cli.output import counted, print_table, say
from scintra.errors import ScintraError


def demo(
    folder: Annotated[Path, typer.Option(help="Where to leave the files.")] = Path("scintra-demo"),
) -> None:
    """Send generated phantoms through a real node, and draw the results."""
    say("Generating phantoms (the first run also compiles Scintra's kernels)...")
    from scintra.demo import run
    from scintra.demo.picture import draw_comparison
    from scintra.store.audit import verify
    from scintra.store.status import read_status
    from scintra.system.logs import configure_logging

    run.prepare_folder(folder)
    scans = run.acquire(folder)
    with (folder / "node.log").open("w") as log:
        configure_logging(log)
        with run.running_node(folder, scans) as node:
            say(f"A camera sends {len(scans)} objects to the node on port {node.port}.")
            run.send_and_wait(node, scans)
            with node.store.engine.connect() as connection:
                status = read_status(connection, [], most=len(scans))
                head, fault = verify(connection)
    journeys = run.journeys(folder, scans)
    reasons = {p["sop_uid"]: f"{p['fate']}: {p['reason']}" for p in status["object_problems"]}
    rows = []
    for trip in journeys:
        sent = [
            trip.sent.SeriesDescription,
            trip.sent.ImageType[2],
            trip.sent.get("CountsAccumulated"),
        ]
        for result in trip.results:
            label = result.SeriesDescription.removesuffix(trip.sent.SeriesDescription).strip()
            rows.append([*sent, label or "a copy", result.get("CountsAccumulated")])
            sent = [None] * 3
        if not trip.results:
            rows.append([*sent, "nothing", None])
    say()
    print_table(("Sent", "Type", "Counts", "The PACS got", "Counts"), rows)
    say()
    for scan in scans:
        if reason := reasons.get(scan.SOPInstanceUID):
            say(f"{scan.SeriesDescription!r} was {reason}.")
    if fault or status["objects"]["failed"] or status["deliveries"]["failed"]:
        raise ScintraError(f"the demo went wrong; see {folder / 'node.log'}")
    draw_comparison(journeys, folder / "comparison.png")
    say(f"The audit trail has {counted(head.number, 'record')}, and its chain verifies.")
    say()
    say(f"Picture: {folder / 'comparison.png'}")
    say(f"Files:   {folder / 'camera'} and {folder / 'pacs'}")
    say(f"Next:    scintra audit -c {folder / 'scintra.yaml'}")
