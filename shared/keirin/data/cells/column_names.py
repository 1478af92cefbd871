"""Column names: trimming them, making them unique, and matching them between files."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from keirin.data.profile import Profile
from keirin.errors import InputError

# White space, and the invisible characters that exports and web pages leave around a cell.
PADDING = " \t\r\n\v\f\0\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\u200e\u200f\ufeff" + "".join(
    map(chr, range(0x2000, 0x200C))
)
# Not between two digits, where 1-2 and 12 are different names.
_WORD_BREAK = re.compile(r"(?<=[^\W\d_])[ _.-]+(?=[^\W_])|(?<=\d)[ _.-]+(?=[^\W\d_])")


def folded(text: str) -> str:
    """The text without its differences of letter case, spacing and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return " ".join(text.strip(PADDING).casefold().split())


def joined(name: str) -> str:
    """A folded name without the breaks between its words: `Unit Price`, `unit_price` and `UnitPrice` are one."""
    return _WORD_BREAK.sub("", folded(name))


def numbered_name(position: int) -> str:
    return f"column_{position + 1}"


def unique_names(written: Iterable[str]) -> list[str]:
    """Name an unnamed column by its position, and number the repeats of a name: `a`, `a_2`."""
    given = [name.strip(PADDING) for name in written]
    taken = set(given)
    repeats: dict[str, int] = {}
    names = []
    for position, name in enumerate(given):
        stem = unique = name or numbered_name(position)
        if not name or name in repeats:
            while unique in taken:
                repeats[stem] = repeats.get(stem, 1) + 1
                unique = f"{stem}_{repeats[stem]}"
            taken.add(unique)
        else:
            repeats[name] = 1
        names.append(unique)
    return names


def match_names(wanted: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """Map each wanted name to the present one that it means, if there is just one.

    Closer matches are taken first, so that `x` never stands in for `X` where both are wanted.
    """
    exact = set(wanted) & set(present)
    matches = {name: name for name in exact}
    for form in (folded, joined):
        if len(matches) == min(len(wanted), len(present)):
            break
        offered = _grouped(set(present) - set(matches.values()), form)
        for key, names in _grouped(set(wanted) - set(matches), form).items():
            if len(names) == 1 and len(offered.get(key, ())) == 1:
                matches[names[0]] = offered[key][0]
    return matches


def positional_names(like: Profile, n_columns: int) -> list[str] | None:
    """The names of that many unnamed columns: all of the training file's, or all but the label."""
    names = like.names
    if n_columns == len(names) - 1:
        names.remove(like.label)
    return names if n_columns == len(names) else None


def wrong_width(source: str, like: Profile, n_columns: int) -> InputError:
    n_trained = len(like.columns)
    return InputError(
        f"{source} has no column names and {n_columns} column{'s' * (n_columns != 1)}, but the training data "
        f"has {n_trained}, or {n_trained - 1} without the label. Name the columns, or give them all in order."
    )


def _grouped(names: Iterable[str], form: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(form(name), []).append(name)
    return groups
