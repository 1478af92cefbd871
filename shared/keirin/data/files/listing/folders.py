"""Listing a folder's files."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from keirin.data.files.listing import names
from keirin.data.files.listing.members import Allowance, Member
from keirin.errors import InputError


def members(folder: Path, source: str, allowance: Allowance) -> Iterator[Member]:
    """In an order that follows from the names alone. As in a tar, a hard link is a file's second name in the folder."""
    pending = [""]
    linked: set[tuple[int, int]] = set()
    while pending:
        name = prefix = pending.pop()
        try:
            for entry in sorted(os.listdir(f"{folder}/{prefix}"), key=os.fsencode):  # noqa: PTH208
                allowance.count(source, name := prefix + entry)
                status = os.lstat(f"{folder}/{name}")
                if stat.S_ISDIR(status.st_mode):
                    names.inner_path(name, source)
                    pending.append(name + "/")
                    continue
                if stat.S_ISLNK(status.st_mode) or (status.st_dev, status.st_ino) in linked:
                    raise names.link_refusal(source, name)
                if not stat.S_ISREG(status.st_mode):
                    raise names.special_refusal(source, name)
                if status.st_nlink > 1:
                    linked.add((status.st_dev, status.st_ino))
                yield Member(name, status.st_size)
        except OSError as error:
            where = f"{source}: {names.shown(name)}" if name else source
            raise InputError(f"{where} cannot be read: {error.strerror}.") from None
