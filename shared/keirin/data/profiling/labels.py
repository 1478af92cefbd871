"""Reading the label column: the task, the classes, and the rows that have no label."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.distinct_values import DistinctValues
from keirin.data.cells.label_lists import labels_in
from keirin.data.cells.missing_and_boolean import MISSING, MISSING_BOOLEAN, are_booleans, na_is_a_code
from keirin.data.cells.table import Table
from keirin.data.profile import ColumnKind
from keirin.data.profiling.kinds import DISTINCT_SHARE
from keirin.data.profiling.multilabel import count_labels, separator_of, signs_of_lists
from keirin.data.profiling.numeric import number_warnings, odd_label_warnings
from keirin.errors import InputError, quoted
from keirin.targets import Task

FEWEST_ROWS = 10
MOST_CLASSES = 10_000
MOST_NUMBERED_CLASSES = 20  # more distinct whole numbers than this are a quantity, unless the task is given
_CODE_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|code|class|category|type|sku|zip|item|product)$)|[a-z](?:Id|ID|Code|Class|Type)$"
)


@dataclass(frozen=True, kw_only=True)
class Label:
    task: Task
    kind: ColumnKind
    classes: dict[str, int]
    unlabelled: int
    warnings: tuple[str, ...]
    keeps_zeros: bool = False
    separator: str | None = None  # between several labels


def read_label(table: Table, name: str, task: str | None) -> Label:
    distinct = DistinctValues.of(table, name).with_telling_zeros()
    subject = f"{table.source}: the label {quoted(name)}"
    signs, warnings = signs_of_lists(distinct, separator_of(distinct)) if task is None else None, []
    if signs and signs.is_certain:
        remark = "lists several labels, so the task is multilabel. If each cell is one class, pass --task multiclass."
        warnings.append(f"{table.cite(name, signs.example)} {remark}")
    elif signs:
        remark = "is read as one class. If it lists several labels, pass --task multilabel."
        warnings.append(f"{table.cite(name, signs.example)} {remark}")
    if task != "multilabel" and not (signs and signs.is_certain):
        try:
            label = _one_label(table, name, task, distinct, subject)
        except InputError as error:
            raise InputError(" ".join([str(error), *warnings])) from None
        return replace(label, warnings=(*label.warnings, *warnings))
    if len(table) < FEWEST_ROWS:
        raise InputError(f"{table.source} has {len(table)} rows. Training needs at least {FEWEST_ROWS}.")
    if not (separator := separator_of(distinct)) and (signs := signs_of_lists(distinct, " ")):
        remark = "is read as labels with spaces between them. If a label has spaces in it, put | between labels."
        warnings.append(f"{table.cite(name, signs.example)} {remark}")
    separator = separator or (" " if signs else "|")
    classes = count_labels(subject, distinct, separator)
    if not any(len(labels_in(cell, separator)) > 1 for cell in distinct.spellings):
        warnings.append(f"{subject} has at most one label in each row. To list several, put | between them.")
    return Label(
        task="multilabel", kind="categorical", classes=classes, unlabelled=0, warnings=(*warnings,), separator=separator
    )


def _one_label(table: Table, name: str, task: str | None, distinct: DistinctValues, subject: str) -> Label:
    numeric = distinct.holds_numbers() or task == "regression"
    if numeric and distinct.is_word.any():
        if task in (None, "regression"):
            raise InputError(
                f"{table.cite(name, distinct.first_row(distinct.is_word))} is not a number. "
                "Fix the cell, or pass --task classification if the labels are classes."
            )
        numeric = False

    labelled = distinct.is_number if numeric else _labelled_words(distinct)
    n_labelled = distinct.count(labelled)
    if n_labelled < FEWEST_ROWS:
        raise InputError(
            f"{subject} has a value in {n_labelled} of {len(table):,} rows. "
            f"Training needs at least {FEWEST_ROWS} labelled rows."
        )
    warnings = list(number_warnings(table, name, distinct)) if numeric else []
    if unlabelled := len(table) - n_labelled:
        warnings.append(
            f"{table.cite(name, distinct.first_row(~labelled))} is no label. "
            f"Rows without one ({unlabelled:,}) are left out of training and scoring."
        )

    quantity = task == "regression"
    if numeric:
        numbers = np.unique(distinct.numbers[labelled])
        if len(numbers) == 1 and (quantity or not distinct.keeps_zeros):
            raise _one_value(subject, distinct, labelled)
        are_declared_classes = name in table.format.get("categories", ()) and 2 * len(numbers) <= n_labelled
        if task is None and not are_declared_classes:
            quantity, doubt = _is_regression(name, numbers, distinct)
            warnings += doubt
    elif labelled.sum() > DISTINCT_SHARE * n_labelled:
        unnamed = "" if table.format.get("header", True) else " With no header, the columns are column_1 and so on."
        raise InputError(
            f"{subject} has a different value in nearly every row, such as "
            f"{quoted(distinct.cells.filter(labelled)[0].as_py())}, so it holds neither classes nor numbers. "
            f"Choose another column with --label.{unnamed}"
        )
    if quantity:
        warnings += odd_label_warnings(table, name, distinct)
        return Label(task="regression", kind="numeric", classes={}, unlabelled=unlabelled, warnings=tuple(warnings))

    classes, merged = _classes(name, distinct, labelled)
    _check_count(subject, len(classes), task, distinct, labelled)
    kind: ColumnKind = "numeric" if numeric else "boolean" if are_booleans(distinct.categories) else "categorical"
    return Label(
        task="binary" if len(classes) == 2 else "multiclass",
        kind=kind,
        classes=classes,
        unlabelled=unlabelled,
        warnings=(*warnings, *merged),
        keeps_zeros=distinct.keeps_zeros,
    )


def _labelled_words(distinct: DistinctValues) -> NDArray[np.bool_]:
    """`None` is a class beside `Mild` and `Severe`, but a gap beside `True` and `False`."""
    gaps = MISSING | {"na"}
    if len(distinct.cells) > 10 * MOST_CLASSES:  # to be refused anyway, so a quick count will do
        return ~distinct.among(gaps)
    if are_booleans(distinct.categories):
        gaps = MISSING_BOOLEAN
    elif na_is_a_code(distinct.spellings):
        gaps = MISSING
    return np.array([word not in gaps for word in distinct.categories], dtype=bool)


def _is_regression(name: str, numbers: NDArray[np.float64], distinct: DistinctValues) -> tuple[bool, list[str]]:
    """Decide for a label of distinct `numbers`, with a warning where the other reading is plausible."""
    if len(numbers) <= 2:
        return False, []
    if (numbers != np.floor(numbers)).any() or len(numbers) > distinct.count(distinct.is_number) / 2:
        return True, []
    if len(numbers) > 5 * MOST_NUMBERED_CLASSES and not _may_be_codes(name, numbers, distinct):
        return True, []
    opening = f"The label {quoted(name)} holds {len(numbers):,} different whole numbers, which are read as"
    if len(numbers) <= MOST_NUMBERED_CLASSES:
        return False, [f"{opening} classes. If they are a quantity, pass --task regression."]
    return True, [f"{opening} a quantity. If they are classes, pass --task multiclass."]


def _may_be_codes(name: str, numbers: NDArray[np.float64], distinct: DistinctValues) -> bool:
    """A quantity thins out towards its ends, where its numbers get rarer and it skips some. Codes do not."""
    if len(numbers) > MOST_CLASSES or numbers[0] < 0:
        return False
    widths = pc.utf8_length(distinct.cells.filter(distinct.is_number))
    skips_none = len(numbers) > 0.98 * (numbers[-1] - numbers[0] + 1)
    counts = distinct.counts[distinct.is_number]
    are_equally_common = counts.var() < 1.1 * counts.mean()  # as nearly as chance allows
    return bool(_CODE_NAME.search(name) or len(widths.unique()) == 1 or skips_none or are_equally_common)


def _classes(name: str, distinct: DistinctValues, labelled: NDArray[np.bool_]) -> tuple[dict[str, int], list[str]]:
    """Each class under its commonest spelling, in order, and a warning if any had several."""
    spelled: dict[str, list[int]] = {}
    for index in np.flatnonzero(labelled).tolist():
        spelled.setdefault(distinct.categories[index], []).append(index)
    groups = [
        sorted(group, key=lambda index: (-distinct.counts[index], distinct.spellings[index]))
        for _, group in sorted(spelled.items())
    ]
    if distinct.is_number[labelled].all():
        groups.sort(key=lambda group: distinct.numbers[group[0]])
    else:
        groups.sort(key=lambda group: distinct.spellings[group[0]])
    classes = {distinct.spellings[group[0]]: int(distinct.counts[group].sum()) for group in groups}
    merged = [" = ".join(quoted(distinct.spellings[i]) for i in group[:4]) for group in groups if len(group) > 1]
    if not merged:
        return classes, []
    shown = "; ".join(merged[:5]) + (f"; and {len(merged) - 5} more" if len(merged) > 5 else "")
    return classes, [f"In the label {quoted(name)}, these spellings count as one class: {shown}."]


def _check_count(
    subject: str, n_classes: int, task: str | None, distinct: DistinctValues, labelled: NDArray[np.bool_]
) -> None:
    if n_classes == 1:
        raise _one_value(subject, distinct, labelled)
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"{subject} has {n_classes:,} classes, and the limit is {MOST_CLASSES:,}. "
            "Choose another column with --label, or pass --task regression if it is a quantity."
        )
    fitting = "binary" if n_classes == 2 else "multiclass"
    if task not in (None, "classification", fitting):
        raise InputError(f"{subject} has {n_classes:,} classes, so the task cannot be {task}. Pass --task {fitting}.")
    if n_classes > DISTINCT_SHARE * distinct.count(labelled):
        raise InputError(
            f"{subject} has a different number in nearly every row, so the task cannot be {task}. "
            "Pass --task regression."
        )


def _one_value(subject: str, distinct: DistinctValues, labelled: NDArray[np.bool_]) -> InputError:
    value = quoted(distinct.cells.filter(labelled)[0].as_py())
    return InputError(
        f"{subject} has only one value, {value}, so there is nothing to learn. "
        "Add rows of another class or value, or choose another column with --label."
    )
