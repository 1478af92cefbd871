"""Telling free text from categories and ids, in any script."""

import re

import numpy as np
import pyarrow.compute as pc

from keirin.data.cells.categories import plain_texts
from keirin.data.cells.distinct_values import FEW_LEVELS, DistinctValues
from keirin.data.cells.missing_and_boolean import MISSING
from keirin.data.cells.scripts import UNSPACED, are_marks, are_unspaced, code_points
from keirin.data.media.languages import is_multilingual
from keirin.data.profiling.finding import Finding

_SAMPLE = 500  # distinct cells, and characters of each
_LEAST_SHARE = 0.02  # of the characters. An emoji here and there brings a combining mark too
_WORD = re.compile(r"(?<!\S)[^\w\s]*[^\W\d_]{2}[^\s\d]*(?!\S)")
_UNSPACED_WORD = re.compile("[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED) + "]{2}")
_ETHIOPIC_SPACE = "\u1361"


def is_text(distinct: DistinctValues) -> bool:
    """Phrases that seldom repeat, or sentences that are too many to be a list of answers."""
    filled = ~distinct.among(MISSING | {"na"})
    if (n_different := filled.sum()) <= FEW_LEVELS:
        return False
    sample = _sample(distinct)
    n_words = _count_words(" ".join(sample)) / len(sample)
    share = n_different / distinct.count(filled)
    return bool((n_words >= 2 and share > 0.5) or (n_words >= 5 and share > 0.05 and n_different > 100))


def as_text(distinct: DistinctValues) -> Finding:
    points = code_points(" ".join(sample := _sample(distinct)))
    by_script = bool(np.sum(are_marks(points) | are_unspaced(points)) > _LEAST_SHARE * len(points))
    missing = distinct.count(distinct.among(MISSING | {"na"}))
    return Finding(kind="text", missing=missing, by_script=by_script, multilingual=is_multilingual(sample))


def _sample(distinct: DistinctValues) -> list[str]:
    places = np.flatnonzero(~distinct.among(MISSING | {"na"}))
    cells = distinct.cells.take(places[:: max(1, -(-len(places) // _SAMPLE))])
    sample: list[str] = plain_texts(pc.utf8_slice_codeunits(cells, 0, _SAMPLE)).to_pylist()
    return sample


def _count_words(text: str) -> int:
    points = code_points(text.replace(_ETHIOPIC_SPACE, " "))
    lettered = np.where(are_marks(points), ord("a"), points).astype("<u4").tobytes().decode("utf-32-le")
    return len(_WORD.findall(lettered)) + len(_UNSPACED_WORD.findall(text))
