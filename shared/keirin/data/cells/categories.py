"""The one form of a category, whichever program wrote it."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from keirin.data.cells.column_names import folded
from keirin.data.cells.missing_and_boolean import MISSING
from keirin.data.cells.numbers import OTHER_MARK

_TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---")
FEW = 32  # cells, which Python is through with before Arrow has compiled a pattern or built a hash table
PADDED = "0[0-9]+"
_WHOLE = re.compile(r"([+-]?)([0-9]+)(?:[.,]0+)?")
# An exponent needs its sign here: 12E3 is more likely a code.
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]+)?|[.,][0-9]+)(?:e[+-][0-9]{1,2})?")
_THOUSANDS = {mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}(?:[{OTHER_MARK[mark]}][0-9]{{3}})+") for mark in ".,"}
# Cells that need no more than lower case: whole numbers, and ASCII words with no odd spacing, quote or last stop.
_SIMPLE = r"^(?:[1-9][0-9]*|(?:[!-&(-~] ?)*[A-DF-Za-df-z](?:(?: ?[!-&(-~])* ?[!-&(-\-/-~])?)$"


def plain_words(cell: str) -> str:
    """Fold letter case, spacing, Unicode form, and typographic quotes and dashes."""
    text = folded(cell)
    return text if text.isascii() else text.translate(_TYPOGRAPHY)


def categories(cells: pa.Array, mark: str, *, keeps_zeros: bool = False) -> pa.Array:
    """`category` of each cell."""
    return _folded_by(lambda cell: category(cell, mark, keeps_zeros=keeps_zeros), cells, simple=_SIMPLE)


def plain_texts(cells: pa.Array) -> pa.Array:
    """`plain_words` of each cell."""
    return _folded_by(plain_words, cells, simple=r"^(?:[!-~]+(?: [!-~]+)*)?$")


def _folded_by(fold: Callable[[str], str], cells: pa.Array, *, simple: str) -> pa.Array:
    if len(cells) <= FEW:
        return pa.array([fold(cell) for cell in cells.to_pylist()], cells.type)
    odd = pc.invert(pc.match_substring_regex(cells, simple))
    respelled = pa.array([fold(cell) for cell in cells.filter(odd).to_pylist()], cells.type)
    return pc.replace_with_mask(pc.ascii_lower(cells), odd, respelled)


def category(cell: str, mark: str, *, keeps_zeros: bool = False) -> str:
    """Fold letter case, spacing, Unicode form and a last full stop, and spell each number one way: `3`, `3.0`, `03`."""
    text = plain_words(cell)
    if len(text) > 1 and text[0] == text[-1] == "'":  # pandas keeps the quotes that our reader removes
        text = text[1:-1].strip()
    if text.endswith(".") and text[-2:-1].isalnum() and text not in MISSING:
        text = text[:-1]
    if not text[-1:].isdigit() or (keeps_zeros and re.fullmatch(PADDED, text)):
        return text
    if _THOUSANDS[mark].fullmatch(text):
        text = text.replace(OTHER_MARK[mark], "")
    if whole := _WHOLE.fullmatch(text):  # as text, because a long code does not fit a float
        digits = whole[2].lstrip("0")
        return whole[1].lstrip("+") + digits if digits else "0"
    if len(text) < 40 and _DECIMAL.fullmatch(text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else repr(number)
    return text
