"""Reads trees from LightGBM's text, which keeps every digit. The meanings are those of its `tree.h`."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

_IS_CATEGORICAL, _DEFAULT_LEFT, _KNOWS_GAPS = 1, 2, 8  # bits of `decision_type`


class Split(NamedTuple):
    column: int
    threshold: float  # a number up to this goes left
    categories: list[int] | None  # or else these codes do
    gaps_go_left: bool
    left: int  # a split's number, or the complement (~) of a leaf's
    right: int


class Leaf(NamedTuple):
    value: float  # of a linear leaf only if one of its columns has a gap
    intercept: float
    slopes: dict[int, float]  # by column


class Tree(NamedTuple):
    splits: list[Split]
    leaves: list[Leaf]


def read_trees(text: str) -> list[Tree]:
    """With several margins, the trees take turns."""
    parts = (
        {key: words.split() for key, _, words in (line.partition("=") for line in part.splitlines())}
        for part in text.split("\nTree=")[1:]
    )
    return [Tree(list(_splits(fields)), list(_leaves(fields))) for fields in parts]


def _splits(fields: Mapping[str, list[str]]) -> Iterator[Split]:
    whole = (map(int, fields[key]) for key in ("split_feature", "decision_type", "left_child", "right_child"))
    for written, column, kind, left, right in zip(fields["threshold"], *whole, strict=True):
        threshold = float(written)
        if kind & _IS_CATEGORICAL:
            yield Split(column, threshold, _categories(fields, int(threshold)), False, left, right)
        else:  # a split that met no gap in training takes one for 0
            gaps_go_left = bool(kind & _DEFAULT_LEFT) if kind & _KNOWS_GAPS else threshold >= 0
            yield Split(column, threshold, None, gaps_go_left, left, right)


def _categories(fields: Mapping[str, list[str]], number: int) -> list[int]:
    start, stop = map(int, fields["cat_boundaries"][number : number + 2])
    words = enumerate(map(int, fields["cat_threshold"][start:stop]))
    return [32 * place + bit for place, word in words for bit in range(word.bit_length()) if word >> bit & 1]


def _leaves(fields: Mapping[str, list[str]]) -> Iterator[Leaf]:
    values = list(map(float, fields["leaf_value"]))
    if fields.get("is_linear") != ["1"]:
        yield from (Leaf(value, value, {}) for value in values)
        return
    terms = zip(map(int, fields["leaf_features"]), map(float, fields["leaf_coeff"]), strict=True)
    for value, intercept, n_terms in zip(values, fields["leaf_const"], fields["num_features"], strict=True):
        yield Leaf(value, float(intercept), dict(islice(terms, int(n_terms))))
