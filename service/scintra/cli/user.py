"""`scintra user`"""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from scintra.cli.opening import opened
from scintra.cli.options import ConfigFile
from scintra.cli.output import print_table, say
from scintra.errors import UsageError
from scintra.system.user import user_name

if TYPE_CHECKING:
    from scintra.store.catalog.accounts import User
    from scintra.store.store import Store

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
    from scintra.store.catalog.accounts import User, checked_name, set_user

    with opened(config_file, create=True) as (_, store):
        if (name := checked_name(name)) in _users(store):
            raise UsageError(f"{name} exists already; see `scintra user password` and `remove`")
        set_user(store, user_name(), User(name, role), _password())
    say(f"Added the {role} {name}.")


@user.command()
def password(name: str, config_file: ConfigFile = None) -> None:
    """Give a user a new password, which also lifts the limit on their attempts."""
    from scintra.store.catalog.accounts import set_user

    with opened(config_file) as (_, store):
        set_user(store, user_name(), _named(store, name), _password())
    say("The password is changed.")


@user.command()
def remove(name: str, config_file: ConfigFile = None) -> None:
    """Remove a user, who is signed out at once."""
    from scintra.store.catalog.accounts import remove_user

    with opened(config_file) as (_, store):
        name = _named(store, name).name
        store.writer.commit(lambda t: remove_user(t, user_name(), name))
    say(f"Removed {name}.")


@user.command("list")
def list_them(config_file: ConfigFile = None) -> None:
    """List the users and their roles."""
    with opened(config_file) as (_, store):
        print_table(("Name", "Role"), _users(store).values())


def _users(store: "Store") -> dict[str, "User"]:
    from scintra.store.catalog.accounts import list_users

    with store.engine.connect() as connection:
        return {found.name: found for found in list_users(connection)}


def _named(store: "Store", name: str) -> "User":
    from scintra.config.values import suggestion

    users = _users(store)
    if found := users.get(name.strip().casefold()):
        return found
    raise UsageError(f"no user is named {name!r}; {suggestion(name, users)}")


def _password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
