"""Ids: a prefix for the kind, then a ULID, so that they sort by age."""

import secrets
import time

PATTERN = r"[a-z]{2,5}_[0-9A-Z]{26}"

_DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def new_id(prefix: str) -> str:
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    value = milliseconds << 80 | nanoseconds << 60 | secrets.randbits(60)
    return f"{prefix}_" + "".join(_DIGITS[value >> shift & 31] for shift in range(125, -1, -5))
