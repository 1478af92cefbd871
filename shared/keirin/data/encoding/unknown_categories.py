"""Notices categories that an encoder does not know, which most often means that a file spells them another way."""

import numpy as np

from keirin.data.cells.table import Table
from keirin.data.cells.values import features_in_blocks
from keirin.data.encoding.encoder import Encoder
from keirin.data.encoding.transform import codes_of
from keirin.data.profile import Profile
from keirin.errors import quoted

# New values are no news in a column that has many or often had new ones, or in a few rows of a long file.
_MOST_CATEGORIES = 64
_SMALLEST_SHARE = 0.05


def unknown_categories(table: Table, profile: Profile, encoder: Encoder) -> dict[str, str]:
    """A warning for each column in which they are common."""
    settled = (c for c in encoder.categorical if c.rare_share < _SMALLEST_SHARE / 2)
    known = {c.name: c for c in settled if len(c.categories) <= _MOST_CATEGORIES}
    warnings = {}
    for name, blocks in features_in_blocks(table, profile, only=known):
        count, first = 0, ""
        for cells in blocks:
            uncoded = np.flatnonzero(codes_of(cells, known[name]) == 0)
            if len(uncoded) and len(strangers := cells.take(uncoded).drop_null()):
                count, first = count + len(strangers), first if count else strangers[0].as_py()
        if count > _SMALLEST_SHARE * len(table):
            warnings[name] = (
                f"{table.source}, column {quoted(name)}: {count:,} of {len(table):,} rows have a value that "
                f"the model does not know, such as {quoted(first)}. They count as missing."
            )
    return warnings
