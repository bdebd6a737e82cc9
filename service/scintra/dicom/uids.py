"""Repeatable UIDs: the same inputs give the same UID on any machine, at any time."""

import hashlib
import json

# The UIDs are version 8 UUIDs (RFC 9562) under the root 2.25 (PS3.5 B.2). Their first 32 bits are
# fixed, so Scintra recognises its output even after an archive has removed the provenance.
_MARK = 0x5C1A7A0E
_FIXED = _MARK << 96 | 0x8 << 76 | 0b10 << 62
_FIXED_BITS = 0xFFFFFFFF << 96 | 0xF << 76 | 0b11 << 62


def digest_of(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:16])


def derived_uid(*parts: object) -> str:
    return f"2.25.{digest_of(*parts) & ~_FIXED_BITS | _FIXED}"


def simulation_study_uid(study: object, *patient: str) -> str:
    """Pass the ID and name as `patient` only if another patient has the same study UID."""
    return derived_uid("study", study, *patient)


def is_derived_uid(uid: str) -> bool:
    number = uid.removeprefix("2.25.")
    return len(number) == 39 and number.isdecimal() and int(number) & _FIXED_BITS == _FIXED
