"""The words that mean "no value", "true" and "false", all in folded form."""

from collections.abc import Iterable

# Never a value, in any column.
MISSING = frozenset(
    {"", "?", "n/a", "n.a.", "nan", "-nan", "<na>", "null", "(null)", "\\n"}
    | {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
INFINITE = frozenset(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞"))
# No value among numbers or among yes and no; among other words, these may be real categories.
MISSING_NUMBER = MISSING | INFINITE | {"na", "none", "nil", "missing", "unknown", "-", "--", "–", "—", "."}
MISSING_BOOLEAN = MISSING | {"na", "none"}
MISSING_DATE = MISSING_NUMBER | {"nat", "0000-00-00"}

_YES_NO = {"yes": 1.0, "y": 1.0, "no": 0.0, "n": 0.0}
_TRUE_FALSE = {"true": 1.0, "t": 1.0, "false": 0.0, "f": 0.0}
_DIGITS = {"1": 1.0, "0": 0.0}
BOOLEANS = _YES_NO | _TRUE_FALSE | _DIGITS


def are_booleans(words: Iterable[str]) -> bool:
    """Whether the words give both answers and nothing else. `T` and `N` are more likely two codes."""
    distinct = set(words) - MISSING_BOOLEAN
    if not distinct <= BOOLEANS.keys() or len({BOOLEANS[word] for word in distinct}) < 2:
        return False
    return not (distinct & {"t", "f"} and distinct & {"y", "n"})


def na_is_a_code(spellings: Iterable[str]) -> bool:
    """Whether `NA` stands among other short upper-case codes, as North America or Namibia does."""
    codes = {text for text in spellings if text.casefold() not in MISSING}
    return "NA" in codes and len(codes) > 1 and all(_is_code(text) for text in codes)


def _is_code(text: str) -> bool:
    return 2 <= len(text) <= 5 and text.isalpha() and text.isupper() and text.casefold() not in BOOLEANS
