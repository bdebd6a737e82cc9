"""The `scintra` command. Each command imports what it needs as it runs, so all start fast."""

import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from scintra.cli import (
    actions,
    audit,
    check,
    copies,
    demo,
    denoise,
    evaluate,
    explain,
    fetch,
    init,
    purge,
    ready,
    reduce,
    serve,
    status,
    study,
    user,
    validate,
)
from scintra.cli.output import print_error
from scintra.errors import ScintraError, UsageError
from scintra.version import __version__

_COMMANDS: tuple[Callable[..., None], ...] = (
    demo.demo,
    init.init,
    check.check,
    explain.explain,
    serve.serve,
    status.status,
    ready.ready,
    audit.audit,
    fetch.fetch,
    reduce.reduce,
    denoise.denoise,
    validate.validate,
    evaluate.evaluate,
    actions.retry,
    actions.cancel,
    actions.dismiss,
    actions.route,
    actions.resend,
    actions.settle,
    actions.pause,
    actions.resume,
    purge.purge,
    copies.backup,
    copies.verify,
    copies.move,
)
_GROUPS = {"study": study.study, "user": user.user}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"scintra {__version__}")
        raise typer.Exit


def _scintra(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Simulate nuclear-medicine scans made with less activity or less time.

    For service evaluation and research; not a certified medical device. Start with `scintra demo`.
    """
    from scintra.system.logs import silence_libraries

    silence_libraries()


def build_app(first_argument: str = "") -> typer.Typer:
    """If the argument names a command, with only that one: Typer is slow to prepare them all."""
    app = typer.Typer(
        callback=_scintra,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    named = [command for command in _COMMANDS if command.__name__ == first_argument]
    for command in named or _COMMANDS:
        app.command()(command)
    if not named:
        for name, group in _GROUPS.items():
            app.add_typer(group, name=name)
    return app


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads only slow the start
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may lack a name's letters
    try:
        build_app(*sys.argv[1:2])(prog_name="scintra")
    except (ScintraError, OSError) as error:
        print_error(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
