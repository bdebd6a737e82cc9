"""Write the number and hash of the newest audit record to the log.

Removing the newest records does not break the hash chain. Only a copy of the head that is kept
outside the catalog can show that they are missing.
"""

import structlog

from scintra.store.audit_records import Head
from scintra.store.store import Store

log = structlog.get_logger()


class HeadLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._logged: Head | None = None

    def log_if_changed(self) -> None:
        if (head := self._store.audit_head) != self._logged:
            self._logged = head
            log.info("audit head", head=str(head))
