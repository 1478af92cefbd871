"""What makes a word in scripts that write vowels as combining marks, as Hindi does, or put no space between words."""

import unicodedata

import numpy as np
from numpy.typing import NDArray

# Thai, Lao, Tibetan and Myanmar; Khmer; kana; Han and Yi; Javanese; rarer Han. Each is a first and a last code point.
UNSPACED = (
    (0x0E00, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x30FF),
    (0x3400, 0xA48F),
    (0xA980, 0xA9DF),
    (0x20000, 0x3FFFF),
)
_BOUNDS = np.array([(first, last + 1) for first, last in UNSPACED]).ravel()


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def are_marks(points: NDArray[np.uint32]) -> NDArray[np.bool_]:
    held = np.unique(points[points > 0x7F]).tolist()
    return np.isin(points, [point for point in held if unicodedata.category(chr(point)).startswith("M")])


def are_unspaced(points: NDArray[np.uint32]) -> NDArray[np.bool_]:
    return np.asarray(np.searchsorted(_BOUNDS, points, side="right") % 2 == 1)
