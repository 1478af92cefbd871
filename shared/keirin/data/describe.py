"""Understanding a training table: its label, its task and each column's kind and role."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from keirin.data.kinds import Finding, find_kind
from keirin.data.labels import read_label
from keirin.data.profile import TASKS, Column, Profile
from keirin.data.table import Table
from keirin.errors import InputError, printable, quoted, suggest

_TASK_CHOICES = (*TASKS, "classification")


def describe(table: Table, *, label: str | None = None, task: str | None = None, drop: Sequence[str] = ()) -> Profile:
    """Profile a table for training. Without `label`, the last column is the label."""
    if task is not None and task not in _TASK_CHOICES:
        problem = f"{quoted(task)} is not a task. {suggest(task, _TASK_CHOICES)}"
        raise InputError(problem, fields={"task": problem})
    if len(table.names) == 1:
        raise InputError(
            f"{table.source} has only one column, {quoted(table.names[0])}. Training needs a label and at "
            "least one feature, separated by commas, semicolons, tabs or pipes."
        )
    label_name = table.names[-1] if label is None else _find(table, label, "label")
    dropped = {_find(table, name, "drop") for name in drop}
    if label_name in dropped:
        raise InputError(
            f"{table.source}: column {quoted(label_name)} is the label, so it cannot be dropped. "
            "Choose another label with --label."
        )
    outcome = read_label(table, label_name, task)

    columns = []
    warnings = [*table.warnings, *outcome.warnings]
    findings = {}
    for name in table.names:
        if name == label_name:
            columns.append(Column(name=name, kind=outcome.kind, missing=outcome.unlabelled, role="label"))
            continue
        finding = find_kind(table, name)
        if name in dropped:
            columns.append(Column(name=name, kind=finding.kind, missing=finding.missing, role="dropped"))
            continue
        columns.append(_kept_column(table, name, finding))
        warnings += finding.warnings
        findings[name] = finding

    profile = Profile(
        rows=len(table),
        unlabelled=outcome.unlabelled,
        task=outcome.task,
        label=label_name,
        classes=outcome.classes,
        columns=tuple(columns),
        format=table.format | _spellings(findings),
        warnings=tuple(warnings),
    )
    if not profile.features:
        raise _no_feature(table.source, [column for column in columns if column.role != "label"])
    return profile


def _spellings(findings: Mapping[str, Finding]) -> dict[str, Any]:
    """What these columns settle for a later file whose own cells read two ways."""
    record = {
        "na_is_a_value": [name for name, finding in findings.items() if finding.na_is_a_value],
        "in_thousands": [name for name, finding in findings.items() if finding.in_thousands],
        "dates": {name: finding.date_order for name, finding in findings.items() if finding.date_order},
    }
    return {key: columns for key, columns in record.items() if columns}


def _find(table: Table, name: str, field: str) -> str:
    try:
        return table.find(name)
    except InputError as error:
        raise InputError(str(error), fields={field: str(error)}) from None


def _kept_column(table: Table, name: str, finding: Finding) -> Column:
    if finding.stray_row is not None:
        raise InputError(
            f"{table.cite(name, finding.stray_row)} is not a number. "
            f"Fix the cell or pass --drop {printable(shlex.quote(name))}."
        )
    useless = finding.kind in ("identifier", "constant")
    return Column(name=name, kind=finding.kind, missing=finding.missing, role="ignored" if useless else "feature")


def _no_feature(source: str, columns: list[Column]) -> InputError:
    reasons = [f"{quoted(c.name)} ({'dropped' if c.role == 'dropped' else c.kind})" for c in columns[:10]]
    more = f" and {len(columns) - 10} more" if len(columns) > 10 else ""
    return InputError(
        f"{source} has no usable feature: beside the label it has only {', '.join(reasons)}{more}. "
        "Training needs a column of numbers, or of categories that repeat."
    )
