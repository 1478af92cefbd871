"""Notices rows that a random split would part from close relatives: those of one customer, or of the day before.

Both show as pairs of neighbouring rows whose labels are far more alike than those of any two rows. It looks at a
sample, and only ever warns.
"""

import re
import shlex
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from keirin.data.cells.calendar_parts import TIME, calendar_part
from keirin.data.cells.distinct_values import DistinctValues
from keirin.data.cells.table import Table
from keirin.data.cells.values import feature_cells
from keirin.data.profile import CONTENT_KINDS, Profile
from keirin.data.profiling.kinds import ID_NAME
from keirin.errors import printable, quoted

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

_MOST_ROWS = 20_000
_MOST_CELLS = 1_000_000
_FEWEST_PAIRS = 40
_FEWEST_VALUES = 20  # of a column that names entities or times
_MOST_CLASSES = 20  # the commonest, that count
_MOST_SERIES_COLUMNS = 10
_LEAST_LIKENESS = 0.25
_LEAST_UNNAMED_LIKENESS = 0.9  # for a column whose name does not say that it names something
_ENTITY_NAME = re.compile(
    r"(?i)^(?:customer|client|user|patient|subject|participant|person|member|student|employee|player|speaker|author|"
    r"household|device|machine|session)[\W_]*(?:no|nr|number|name|code)?\W*$"
)
_TIME_NAME = re.compile(r"(?i)^(?:t|(?:.*[\W_])?(?:time|timestamp|step|tick|period|day|week|month|quarter|year))$")
_AGE_NAME = re.compile(r"(?i)birth|born|hire|founded|built|since|(?:^|[\W_])dob(?:$|[\W_])")  # a date that tells one
_TWO_YEARS = 2 * 365 * 86_400


def related_rows_warnings(table: Table, profile: Profile, labels: Floats, rows: Rows) -> list[str]:
    """`rows` are the labelled ones, less any copies."""
    if profile.group or profile.order_by or len(rows) <= _FEWEST_PAIRS:
        return []
    random = np.random.RandomState(0)
    most = min(_MOST_ROWS, max(_MOST_CELLS // len(profile.columns), 5 * _FEWEST_PAIRS))
    rows = np.sort(random.permutation(rows)[:most])
    sample, spread = table.take(rows), _as_columns(labels[rows], is_regression=profile.target.is_regression)
    if not spread.any():
        return []
    candidates = [
        c for c in profile.columns if c.role in ("feature", "ignored", "dropped") and c.kind not in CONTENT_KINDS
    ]
    codes = {c.name: DistinctValues.of(sample, c.name).rows.astype(np.int64) for c in candidates if c.kind != "date"}
    shuffled, label = random.permutation(len(rows)), quoted(profile.label)
    series = [codes[c.name] for c in candidates if c.kind == "categorical"][:_MOST_SERIES_COLUMNS]
    for name, times, cycles in _times(sample, profile):
        if _follows_time(spread, times, cycles, series, shuffled):
            return [
                f"Rows that are close in {quoted(name)} have much the same {label}, so a random split scores a model "
                f"on times that it has already seen. If it is to predict later ones, pass --order-by {_word(name)}."
            ]
    if entity := _entity(spread, codes, shuffled):
        return [
            f"Rows with the same {quoted(entity)} have much the same {label}, so a random split rewards a model for "
            f"recognising them. If it is to predict for new ones, pass --group {_word(entity)}."
        ]
    return []


def _word(name: str) -> str:
    return printable(shlex.quote(name))


def _as_columns(labels: Floats, *, is_regression: bool) -> Floats:
    """The label's rank or each class's indicator, centred and with a total variance of 1: (n_rows, n_columns)."""
    _, levels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if is_regression:
        columns = (np.cumsum(counts) - counts / 2)[levels, None]
    else:
        columns = (levels[:, None] == np.argsort(-counts, kind="stable")[:_MOST_CLASSES]).astype(np.float64)
    return np.asarray((columns - columns.mean(axis=0)) / (np.sqrt(columns.var(axis=0).sum()) or 1))


def _likeness(spread: Floats, first: Rows, second: Rows) -> float:
    """The share of the label's variance that these pairs have in common, less what chance could give."""
    if len(first) < _FEWEST_PAIRS:
        return 0.0
    shared = (spread[first] * spread[second]).sum(axis=1)
    by_chance = max(float(shared.std()), 1.0) / np.sqrt(len(shared))
    return float(shared.mean()) if shared.mean() > 5 * by_chance else 0.0


def _neighbours(order: Rows, keys: Rows) -> tuple[Rows, Rows]:
    """The rows that follow one another in this order, and have the same key."""
    is_same = keys[order[:-1]] == keys[order[1:]]
    return order[:-1][is_same], order[1:][is_same]


def _entity(spread: Floats, codes: Mapping[str, Rows], shuffled: Rows) -> str | None:
    """A category such as a postcode may rightly tell the label. It takes an id's name, or cells that go with it."""
    unnamed = None
    for name, keys in codes.items():
        if np.bincount(keys).max() > len(keys) / _FEWEST_VALUES:
            continue
        first, second = _neighbours(shuffled[np.argsort(keys[shuffled], kind="stable")], keys)
        likeness = _likeness(spread, first, second)
        if likeness > _LEAST_LIKENESS and (ID_NAME.search(name) or _ENTITY_NAME.search(name)):
            return name
        if likeness > _LEAST_UNNAMED_LIKENESS and unnamed is None:
            others = [other for other in codes.values() if other is not keys and other.max() >= _FEWEST_VALUES]
            unnamed = name if sum(np.mean(other[first] == other[second]) > 0.95 for other in others) >= 2 else None
    return unnamed


def _times(sample: Table, profile: Profile) -> Iterator[tuple[str, Floats, list[Floats]]]:
    """Each column that may say when a row was made, its values, and the parts of the calendar that come again."""
    dates = [c.name for c in profile.features if c.kind == "date" and not _AGE_NAME.search(c.name)]
    for name, moments in feature_cells(sample, profile, only=dates).items():
        times = calendar_part(moments, TIME)
        has_years = np.ptp(times[~np.isnan(times)]) >= _TWO_YEARS if np.isfinite(times).any() else False
        yield name, times, [calendar_part(moments, part) for part in ("hour", "weekday", "month")[: 2 + has_years]]
    for column in profile.columns:
        if column.kind in ("numeric", "identifier") and column.role != "label" and _TIME_NAME.search(column.name):
            distinct = DistinctValues.of(sample, column.name)
            if (np.diff(times := distinct.numbers[distinct.rows]) >= 0).all():  # else it may be a time that was taken
                yield column.name, times, []


def _follows_time(spread: Floats, times: Floats, cycles: list[Floats], series: list[Rows], shuffled: Rows) -> bool:
    """In the whole table, or within each shop or the like. What the hour or the season explains holds later too."""
    if len(np.unique(times)) < _FEWEST_VALUES:
        return False
    for cycle in cycles:
        spread = _within(spread, np.unique(cycle, return_inverse=True)[1])
    in_time = shuffled[np.argsort(times[shuffled], kind="stable")][: np.isfinite(times).sum()]
    for keys in (np.zeros(len(times), np.int64), *series):
        first, second = _neighbours(in_time[np.argsort(keys[in_time], kind="stable")], keys)
        is_later = times[first] < times[second]  # rows of one moment, such as one day's hires, may be alike anyway
        if _likeness(_within(spread, keys), first[is_later], second[is_later]) > _LEAST_LIKENESS:
            return True
    return False


def _within(spread: Floats, keys: Rows) -> Floats:
    """Less the mean of the rows with the same key."""
    means = np.stack([np.bincount(keys, column) for column in spread.T], axis=1) / np.bincount(keys).clip(1)[:, None]
    return np.asarray(spread - means[keys])
