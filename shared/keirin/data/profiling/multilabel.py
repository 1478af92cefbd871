"""Tells a label whose cells list several labels from one whose classes merely hold a bar or a comma."""

from collections import Counter, defaultdict
from typing import NamedTuple

from keirin import limits
from keirin.data.cells.distinct_values import DistinctValues
from keirin.data.cells.label_lists import LIST, SEPARATORS, labels_in
from keirin.data.cells.numbers import matches
from keirin.errors import InputError
from keirin.targets import BRACKETS

_LEAST_USE = 0.1  # of a separator, beside the commonest. A rarer one is part of a label
_LEAST_SHARE = 0.02  # of the rows, that list several
_MOST_CELLS = 5000  # that are looked at


class Signs(NamedTuple):
    separator: str
    example: int  # a row that lists several
    is_certain: bool


def signs_of_lists(distinct: DistinctValues, separator: str | None) -> Signs | None:
    """Labels turn up in any place of a list. The steps of a path, such as Books|Fiction, keep theirs."""
    if not distinct.is_word.any() or not separator:
        return None
    lists = [list(labels_in(cell, separator)) for cell in distinct.cells[:_MOST_CELLS].to_pylist()]
    several = [place for place, labels in enumerate(lists) if len(labels) > 1]
    firsts, later = {labels[0] for labels in lists if labels}, {label for labels in lists for label in labels[1:]}
    n_labels, n_roaming = len(firsts | later), len(firsts & later)
    if distinct.counts[several].sum() < _LEAST_SHARE * distinct.counts[:_MOST_CELLS].sum() or n_labels > limits.LABELS:
        return None
    if n_roaming < max(2, n_labels / 10) or len(set(map(len, lists))) == 1:
        return None
    is_plain = separator.strip() in (BRACKETS, "|", ";")  # the others are common in the names of classes
    is_certain = is_plain and n_roaming >= max(3, n_labels / 3) and len(lists) >= 1.5 * n_labels
    return Signs(separator, int((distinct.rows == several[0]).argmax()), is_certain)


def separator_of(distinct: DistinctValues) -> str | None:
    """With the space after it, if most cells have one."""
    filled = distinct.count(~matches(distinct.cells, "^$"))
    if distinct.count(matches(distinct.cells, f"(?s)^(?:{LIST})$")) > filled / 2:
        return BRACKETS
    uses = {mark: distinct.count(matches(distinct.cells, f"[{mark}]")) for mark in SEPARATORS}
    for mark, n_rows in uses.items():
        if n_rows > _LEAST_USE * max(uses.values()):
            return mark + " " * (distinct.count(matches(distinct.cells, f"[{mark}] ")) > n_rows / 2)
    return None


def count_labels(subject: str, distinct: DistinctValues, separator: str) -> dict[str, int]:
    """The rows of each, in order, under its commonest spelling."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, n_rows in zip(distinct.spellings, distinct.counts.tolist(), strict=True):
        for label, spelling in labels_in(cell, separator).items():
            spellings[label][spelling] += n_rows
        if len(spellings) > limits.LABELS:
            raise InputError(f"{subject} lists more than {limits.LABELS:,} different labels. Leave out the rarest.")
    if len(spellings) < 2:
        raise InputError(f"{subject} lists fewer than two different labels, so the task cannot be multilabel.")
    counts = {min(one, key=lambda name: (-one[name], name)): one.total() for one in spellings.values()}
    width = max(map(len, counts)) if all(map(str.isdecimal, counts)) else 0  # so that 2 comes before 10
    return {name: counts[name] for name in sorted(counts, key=lambda name: name.zfill(width))}
