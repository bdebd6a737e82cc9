"""`scintra user`"""

import sys
from typing import Annotated, Literal

import typer

from scintra.cli.opening import administrator
from scintra.cli.options import ConfigFile
from scintra.cli.output import print_table, say

user = typer.Typer(help="Manage the console's users.", no_args_is_help=True, rich_markup_mode=None)


@user.command()
def add(
    name: str,
    role: Annotated[
        Literal["viewer", "administrator"], typer.Option(case_sensitive=False)
    ] = "viewer",
    config_file: ConfigFile = None,
) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    with administrator(config_file, create=True) as admin:
        added = admin.add_user(name, role, _read_password)
    say(f"Added the {role} {added.name}.")


@user.command()
def password(name: str, config_file: ConfigFile = None) -> None:
    """Give a user a new password. This also resets the count of their failed sign-ins."""
    with administrator(config_file) as admin:
        admin.change_password(name, _read_password)
    say("The password is changed.")


@user.command()
def remove(name: str, config_file: ConfigFile = None) -> None:
    """Remove a user, who is signed out at once."""
    with administrator(config_file) as admin:
        removed = admin.remove_user(name)
    say(f"Removed {removed.name}.")


@user.command("list")
def list_users(config_file: ConfigFile = None) -> None:
    """List the users and their roles."""
    with administrator(config_file) as admin:
        print_table(("Name", "Role"), admin.users().values())


def _read_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
