"""The console's users, their sessions, and the limit on attempts to sign in."""

import hashlib
import re
import secrets
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, insert, select, update

from scintra.errors import RefusedError, UsageError
from scintra.store.audit_records import Event
from scintra.store.catalog.reading import CatalogConnection, reads
from scintra.store.catalog.schema import attempts, sessions, users
from scintra.store.catalog.times import ago
from scintra.store.catalog.transaction import Transaction
from scintra.store.store import Store

Role = Literal["viewer", "administrator"]

SHORTEST_PASSWORD = 12
IDLE_MINUTES, LONGEST_HOURS = 30, 12
WAIT_MINUTES = 15
_MOST_AT_ONE_NAME, _MOST_AT_ALL_NAMES = 5, 20  # failures from one address
_MOST_FROM_ANYWHERE = 50  # at one name


class TooManyAttemptsError(RefusedError):
    pass


class User(NamedTuple):
    name: str
    role: Role

    @property
    def is_administrator(self) -> bool:
        return self.role == "administrator"


@reads
def list_users(connection: CatalogConnection) -> list[User]:
    return [
        User(*row) for row in connection.execute(select(*users.c["name", "role"]).order_by("name"))
    ]


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[\w.@-]{1,64}", name := name.strip().casefold()):
        raise UsageError("a user's name is up to 64 letters, digits, dots, dashes or @")
    return name


def setting_user(by: str, user: User, password: str) -> Callable[[Transaction], None]:
    """The change that adds or replaces a user. A replaced one is signed out everywhere."""
    if len(password) < SHORTEST_PASSWORD:
        raise UsageError(f"a password needs at least {SHORTEST_PASSWORD} characters")
    row = user._asdict() | {"password_hash": PasswordHasher().hash(password)}

    def change(transaction: Transaction) -> None:
        _forget(transaction._connection, user.name)
        transaction._connection.execute(insert(users), row)
        transaction.audit(Event.USER_CHANGED, name=user.name, role=user.role, user=by)

    return change


def remove_user(transaction: Transaction, by: str, name: str) -> None:
    _forget(transaction._connection, name)
    transaction.audit(Event.USER_CHANGED, name=name, role=None, user=by)


def sign_in(store: Store, name: str, password: str, address: str) -> str | None:
    """Return a new session's token, or None if the name or the password is wrong."""
    name, token = name.strip().casefold()[:64].replace("\0", " "), secrets.token_urlsafe(32)
    known = store.commit(lambda t: _begin_attempt(t, name, address))
    try:
        PasswordHasher().verify(known or _decoy(), password)
    except VerificationError:
        # An unknown name is left out, since it is often a password in the wrong box.
        who = {"user": name if known else "", "address": address}
        store.commit(lambda t: t.audit(Event.SIGN_IN_FAILED, **who))
        return None

    def begin_session(transaction: Transaction) -> None:
        connection, now = transaction._connection, transaction.time
        connection.execute(delete(attempts).filter_by(name_hash=_hashed(name), address=address))
        connection.execute(delete(sessions).where(sessions.c.created < ago(hours=LONGEST_HOURS)))
        row = {"token_hash": _hashed(token), "user_name": name, "created": now, "last_seen": now}
        connection.execute(insert(sessions), row)
        transaction.audit(Event.SIGNED_IN, user=name, address=address)

    store.commit(begin_session)
    return token


@reads
def user_with(connection: CatalogConnection, token: str) -> User | None:
    query = select(*users.c["name", "role"]).join_from(sessions, users)
    row = connection.execute(
        query.where(
            sessions.c.token_hash == _hashed(token),
            sessions.c.last_seen > ago(minutes=IDLE_MINUTES),
            sessions.c.created > ago(hours=LONGEST_HOURS),
        )
    ).first()
    return User(*row) if row else None


def keep_alive(transaction: Transaction, token: str) -> None:
    session = update(sessions).filter_by(token_hash=_hashed(token))
    transaction._connection.execute(session.values(last_seen=transaction.time))


def sign_out(transaction: Transaction, token: str) -> None:
    transaction._connection.execute(delete(sessions).filter_by(token_hash=_hashed(token)))


def _begin_attempt(transaction: Transaction, name: str, address: str) -> str | None:
    """It counts as a failure until it succeeds, so that attempts made at once count too."""
    connection = transaction._connection
    connection.execute(delete(attempts).where(attempts.c.time < ago(minutes=WAIT_MINUTES)))
    name_hash = _hashed(name)
    from_here = connection.scalars(select(attempts.c.name_hash).filter_by(address=address)).all()
    at_name = connection.scalars(select(attempts.c.id).filter_by(name_hash=name_hash)).all()
    if (
        from_here.count(name_hash) >= _MOST_AT_ONE_NAME
        or len(from_here) >= _MOST_AT_ALL_NAMES
        or len(at_name) >= _MOST_FROM_ANYWHERE
    ):
        raise TooManyAttemptsError(f"Too many attempts. Try again in {WAIT_MINUTES} minutes.")
    row = {"time": transaction.time, "name_hash": name_hash, "address": address}
    connection.execute(insert(attempts), row)
    found: str | None = connection.scalar(select(users.c.password_hash).filter_by(name=name))
    return found


def _forget(connection: CatalogConnection, name: str) -> None:
    connection.execute(delete(sessions).filter_by(user_name=name))
    connection.execute(delete(attempts).filter_by(name_hash=_hashed(name)))
    connection.execute(delete(users).filter_by(name=name))


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


@cache
def _decoy() -> str:
    """So that an unknown name takes as long to refuse as a known one."""
    return PasswordHasher().hash(secrets.token_urlsafe())
