"""`scintra explain`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from scintra.cli.options import AsJson, ConfigFile
from scintra.cli.output import print_json, say
from scintra.errors import UnreadableError


def explain(
    file: Annotated[Path, typer.Argument(metavar="OBJECT", exists=True, dir_okay=False)],
    config_file: ConfigFile = None,
    called_ae: Annotated[
        str | None, typer.Option(help="The AE title that it is sent to. Default: the node's own.")
    ] = None,
    calling_ae: Annotated[str | None, typer.Option(help="The sender's AE title.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show which rules a DICOM file would match, and what results they would make."""
    from scintra.config.loading import load_config
    from scintra.dicom.io.reading import read_file
    from scintra.processing.explaining import explain_object

    config = load_config(config_file)
    called_ae = (called_ae or config.node.ae_title).strip()
    try:
        run = explain_object(config, read_file(file), called_ae, calling_ae and calling_ae.strip())
    except UnreadableError as error:
        raise UnreadableError(f"{file}: {error}") from None
    if as_json:
        print_json(asdict(run))
    else:
        say(f"{file.name}: {run.object}, sent to {called_ae}")
        if run.turned_away:
            say(f"The node would refuse the association: {run.turned_away}.")
        for verdict in run.rules:
            say()
            say(f"{verdict.rule}: {'matches' if verdict.matches else 'does not match'}")
            refusal = [f"refused: {verdict.refused}"] if verdict.refused else []
            for line in (*verdict.failed_conditions, *verdict.makes, *refusal):
                say(f"  - {line}")
            for note in verdict.notes:
                say(f"  {note}")
        if not any(verdict.matches for verdict in run.rules):
            say()
            say("No rule matches, so the object would be kept as unrouted.")
    if any(verdict.refused for verdict in run.rules):
        raise typer.Exit(1)
