"""Warns of texts and sounds that are longer than what any model takes in."""

import numpy as np
import pyarrow.compute as pc

from keirin import limits
from keirin.data.cells.media import files_of
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.errors import UnreadableError


def cut_warnings(table: Table, profile: Profile) -> list[str]:
    """For a table that has the profile's columns."""
    warnings = []
    for name, kind in profile.contents.items():
        if kind == "text":
            are_long = (
                np.concatenate([[], *(pc.binary_length(one).to_numpy() for one in table.pieces(name))])
                > limits.CONTENT_BYTES
            )
            limit = f"{limits.CONTENT_BYTES:,} bytes"
        elif kind == "audio":
            are_long = np.array([_is_long(file.as_py()) for file in files_of(table, name)], bool)
            limit = f"{limits.SOUND_SECONDS} seconds"
        else:
            continue
        if len(rows := np.flatnonzero(are_long)):
            warnings.append(
                f"{table.cite(name, rows[0])} is longer than {limit}. Such cells ({len(rows):,}) are cut there."
            )
    return warnings


def _is_long(content: bytes) -> bool:
    from keirin.data.media import sounds

    try:
        return sounds.measure(content)[1]
    except UnreadableError:  # which decoding says
        return False
