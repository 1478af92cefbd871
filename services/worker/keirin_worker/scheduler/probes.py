"""Ends a race of a user's own code as soon as it is plain that every definition makes the same mistake.

That some fail alike proves little, since they may share one bad value. So the test is on *probes*: a few definitions
that between them have every parameter's values or, if it has many, its lowest and highest. They train first.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from keirin.errors import InputError
from keirin.formatting import sentence
from keirin.plugins import Runner
from keirin.statuses import DefinitionStatus
from keirin.store.tables import DefinitionRow
from keirin_worker.scheduler.context import SearchContext

_FEWEST = 3
_FEW_VALUES = 5


def probes(rows: Sequence[DefinitionRow]) -> list[DefinitionRow]:
    holders: dict[str, dict[str, list[DefinitionRow]]] = defaultdict(lambda: defaultdict(list))
    for key in {key for row in rows for key in row.spec.params}:
        for row in rows:
            holders[key][json.dumps(row.spec.params.get(key), sort_keys=True)].append(row)
    groups = [holders[key][value] for key in sorted(holders) for value in _telling(holders[key])]
    chosen: dict[DefinitionRow, None] = {}
    for group in sorted(groups, key=len):
        if not any(row in chosen for row in group):
            chosen[group[-1]] = None
    return [*dict.fromkeys([*chosen, *rows[:_FEWEST]])][: max(len(chosen), _FEWEST)]


def _telling(values: Mapping[str, Any]) -> list[str]:
    numbers = sorted((text for text in values if type(json.loads(text)) in (int, float)), key=json.loads)
    lists = sorted((text for text in values if text.startswith("[")), key=len)
    between = {text for ordered in (numbers, lists) if len(ordered) > _FEW_VALUES for text in ordered[1:-1]}
    return [text for text in values if text not in between]


def fail_if_all_would(context: SearchContext, runners: Sequence[Runner]) -> None:
    """Raise if nobody has got past some epoch, and the probes of those that may reach it have failed there alike."""
    furthest = max((runner.epoch for runner in runners), default=0)
    n_failed = sum(runner.failed and runner.epoch == furthest for runner in runners)
    if n_failed < _FEWEST or any(runner.completed for runner in runners):
        return
    tried = probes([row for row in context.rows if row.status != DefinitionStatus.PRUNED])
    if all(row.status == DefinitionStatus.FAILED and row.epoch == furthest for row in tried):
        mistakes = {tuple((row.reason or "").split(": ")[:3]) for row in tried}  # the epoch, the line and the error
        if len(mistakes) == 1:
            first = min(tried, key=lambda row: row.position)
            raise InputError(
                f"Every definition makes the same mistake, it seems. {first.name} {sentence(first.reason)}"
            )
