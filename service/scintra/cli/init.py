"""`scintra init`"""

from pathlib import Path
from typing import Annotated

import typer

from scintra.cli.output import say
from scintra.errors import UsageError


def init(file: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path("scintra.yaml")) -> None:
    """Write a commented starter config."""
    from scintra.config.loading import starter_for

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as stream:
            stream.write(starter_for(file))
    except FileExistsError:
        raise UsageError(f"{file} exists already, and was left as it is") from None
    say(f"Wrote {file}. Enter your peers and rules, then run: scintra check -c {file} --echo")
