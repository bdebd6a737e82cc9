"""Read a caller's AE title, address and roles from its association request."""

from pynetdicom.association import Association

from scintra.config.values import same_ae_title


def takes_scp_role(assoc: Association, sop_class: str) -> bool:
    """A C-GET can send only the classes for which the caller asked to be the SCP (PS3.4 C.5.3)."""
    roles = assoc.requestor.role_selection.items()
    return any(uid == sop_class and role.scp_role for uid, role in roles)


def is_from(assoc: Association, calling_ae: str, address: str) -> bool:
    """An empty `address` matches any."""
    caller = assoc.requestor
    return same_ae_title(caller.ae_title, calling_ae) and address in ("", caller.address)
