"""Notices categories that an encoder does not know, which most often means that a file spells them another way."""

import pyarrow as pa
import pyarrow.compute as pc

from keirin.data.encoder import Encoder
from keirin.data.profile import Profile
from keirin.data.table import Table
from keirin.data.values import feature_cells
from keirin.errors import quoted

# New values are no news in a column that has many or often had new ones, or in a few rows of a long file.
_MOST_CATEGORIES = 64
_SMALLEST_SHARE = 0.05


def unknown_categories(table: Table, profile: Profile, encoder: Encoder) -> list[str]:
    """A warning for each column in which they are common."""
    settled = (c for c in encoder.categorical if c.rare_share < _SMALLEST_SHARE / 2)
    known = {c.name: c.categories for c in settled if len(c.categories) <= _MOST_CATEGORIES}
    warnings = []
    for name, cells in feature_cells(table, profile, only=known).items():
        given = pc.drop_null(cells)
        strangers = given.filter(pc.invert(pc.is_in(given, value_set=pa.array(known[name], pa.string()))))
        if len(strangers) > _SMALLEST_SHARE * len(table):
            warnings.append(
                f"{table.source}, column {quoted(name)}: {len(strangers):,} of {len(table):,} rows have a value that "
                f"the model does not know, such as {quoted(strangers[0].as_py())}. They count as missing."
            )
    return warnings
