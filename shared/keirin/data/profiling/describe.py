"""Understanding a training table: its label, its task and each column's kind and role."""

import shlex
from collections.abc import Container, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from keirin.data.cells.label_lists import nested_warnings
from keirin.data.cells.table import Table
from keirin.data.cells.values import label_values, split_keys
from keirin.data.cells.weights import row_weights
from keirin.data.encoding.cuts import cut_warnings
from keirin.data.options import DatasetOptions, column_kind
from keirin.data.profile import Column, Profile, Role
from keirin.data.profiling.copies import copies_warning, count_copies, originals
from keirin.data.profiling.finding import Finding, spellings
from keirin.data.profiling.kinds import find_kind
from keirin.data.profiling.labels import read_label
from keirin.data.profiling.leaks import leak_warnings
from keirin.data.profiling.related_rows import related_rows_warnings
from keirin.errors import InputError, printable, quoted, suggest
from keirin.targets import TASKS

_TASK_CHOICES = (*TASKS, "classification")
_EXPECTED = {"numeric": "a number", "boolean": "yes or no", "date": "a date", "duration": "a duration"}


def describe(table: Table, options: DatasetOptions = DatasetOptions()) -> Profile:
    """Profile a table for training. Unless the options name a label, it is the last column."""
    if options.task is not None and options.task not in _TASK_CHOICES:
        problem = f"{quoted(options.task)} is not a task. {suggest(options.task, _TASK_CHOICES)}"
        raise InputError(problem, fields={"task": problem})
    if len(table.names) == 1:
        raise InputError(
            f"{table.source} has only one column, {quoted(table.names[0])}. Training needs a label and at "
            "least one feature, separated by commas, semicolons, tabs or pipes."
        )
    label_name = table.names[-1] if options.label is None else _find(table, options.label, "label")
    weight, group, order_by = (
        None if name is None else _find(table, name, field)
        for field, name in (("weight", options.weight), ("group", options.group), ("order_by", options.order_by))
    )
    roles: dict[str | None, Role] = {_find(table, name, "drop"): "dropped" for name in options.drop}
    given = {_find(table, name, "kind"): column_kind(kind) for name, kind in options.kinds.items()}
    uses: dict[str, Container[str | None]] = {
        "be dropped": roles,
        "be the weight": [weight],
        "be the group": [group],
        "order the rows": [order_by],
    }
    _check_label(table.source, label_name, uses, has_kind=label_name in given)
    roles |= {group: "group", weight: "weight"}
    given = table.format.get("kinds", {}) | given
    outcome = read_label(table, label_name, options.task)

    columns = []
    untrue = nested_warnings([label_name], table.source) if outcome.separator else []
    warnings = [*(one for one in table.warnings if one not in untrue), *outcome.warnings]
    findings = {label_name: Finding(kind=outcome.kind, missing=outcome.unlabelled, keeps_zeros=outcome.keeps_zeros)}
    for name in table.names:
        if name == label_name:
            columns.append(Column(name=name, kind=outcome.kind, missing=outcome.unlabelled, role="label"))
            continue
        finding = find_kind(table, name, given.get(name))
        if name in roles:
            columns.append(Column(name=name, kind=finding.kind, missing=finding.missing, role=roles[name]))
        else:
            columns.append(_kept_column(table, name, finding))
            warnings += finding.warnings
        if name not in roles or name in (group, order_by):
            findings[name] = finding

    profile = Profile(
        rows=len(table),
        unlabelled=outcome.unlabelled,
        task=outcome.task,
        label=label_name,
        classes=outcome.classes,
        columns=tuple(columns),
        format=table.format
        | spellings(findings)
        | ({"label_separator": outcome.separator} if outcome.separator else {}),
        warnings=tuple(warnings),
        weight=weight,
        group=group,
        order_by=order_by,
    )
    if not profile.features:
        raise _no_feature(table.source, [column for column in columns if column.role != "label"])
    labels = label_values(table, profile)
    row_weights(table, profile)  # these two refuse a bad cell
    split_keys(table, profile, ~np.isnan(labels))
    return _with_cautions(table, profile, labels)


def _with_cautions(table: Table, profile: Profile, labels: NDArray[np.float64]) -> Profile:
    """Of what would make a score too good."""
    warnings, is_own = list(profile.warnings), ~np.isnan(labels)
    n_copies = 0 if profile.group or profile.order_by else count_copies(table, profile)
    if n_copies:
        warnings.append(copies_warning(n_copies, profile))
        is_own &= originals(table, profile) == np.arange(len(table))
    warnings += leak_warnings(table, profile, np.where(is_own, labels, np.nan))
    warnings += related_rows_warnings(table, profile, labels, np.flatnonzero(is_own))
    return replace(profile, warnings=(*warnings, *cut_warnings(table, profile)), copies=n_copies)


def _check_label(source: str, label: str, uses: Mapping[str, Container[str | None]], *, has_kind: bool) -> None:
    opening = f"{source}: column {quoted(label)} is the label"
    for use, names in uses.items():
        if label in names:
            raise InputError(f"{opening}, so it cannot {use}. Choose another label with --label.")
    if has_kind:
        raise InputError(f"{opening}, so --kind does not apply to it. --task says how it is read.")


def _find(table: Table, name: str, field: str) -> str:
    try:
        return table.find(name)
    except InputError as error:
        raise InputError(str(error), fields={field: str(error)}) from None


def _kept_column(table: Table, name: str, finding: Finding) -> Column:
    if finding.stray_row is not None:
        raise InputError(
            f"{table.cite(name, finding.stray_row)} is not {_EXPECTED[finding.kind]}. "
            f"Fix the cell or pass --drop {printable(shlex.quote(name))}."
        )
    useless = finding.kind in ("identifier", "constant")
    return Column(name=name, kind=finding.kind, missing=finding.missing, role="ignored" if useless else "feature")


def _no_feature(source: str, columns: list[Column]) -> InputError:
    reasons = [f"{quoted(c.name)} ({c.kind if c.role == 'ignored' else c.role})" for c in columns[:10]]
    more = f" and {len(columns) - 10} more" if len(columns) > 10 else ""
    return InputError(
        f"{source} has no usable feature: beside the label it has only {', '.join(reasons)}{more}. "
        "Training needs a column of numbers, dates, text, or categories that repeat."
    )
