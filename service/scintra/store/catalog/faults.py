"""Turn a database's errors into CatalogError, with a message that names no patient."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError, OperationalError

from scintra.errors import CatalogError
from scintra.system.logs import describe_fault

_POSTGRESQL_FAULTS = {  # by SQLSTATE
    "25006": "the catalog is read-only",
    "25P03": "the catalog's server ended a transaction that had stood still",
    "42501": "the catalog's server denies this user the right",
    "53100": "the disk of the catalog's server is full",
    "55P03": "another process holds the catalog's write lock",
}


@contextmanager
def as_catalog_errors() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise catalog_error(error) from None


def catalog_error(error: DBAPIError) -> CatalogError:
    """PostgreSQL's own messages are left out, because they can quote a row's values."""
    cause = error.orig
    if getattr(cause, "sqlite_errorname", None):
        return CatalogError(str(cause))
    if known := _POSTGRESQL_FAULTS.get(getattr(cause, "sqlstate", None) or ""):
        return CatalogError(known)
    if isinstance(error, OperationalError):
        return CatalogError(f"the catalog's server is not available ({type(cause).__name__})")
    return CatalogError(describe_fault(error))
