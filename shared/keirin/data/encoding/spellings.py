"""How the training file spells its categories, which an exported graph cannot work out by itself."""

from collections.abc import Container, Mapping
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

_MOST_SPELLINGS = 20_000  # of a column


def odd_spellings(written: pa.Array, words: pa.Array) -> dict[str, str]:
    """The category of each cell that differs from it in more than the case of A to Z."""
    distinct = written.unique()
    folded = words.take(pc.index_in(distinct, written)).cast(distinct.type)
    is_odd = pc.not_equal(pc.ascii_lower(distinct), folded)
    return dict(zip(distinct.filter(is_odd).to_pylist(), folded.filter(is_odd).to_pylist(), strict=True))


def of_known(spellings: Mapping[str, str], categories: Container[str]) -> dict[str, str]:
    """A value too rare for a code has no place in a model."""
    return dict(
        islice(((cell, word) for cell, word in sorted(spellings.items()) if word in categories), _MOST_SPELLINGS)
    )
