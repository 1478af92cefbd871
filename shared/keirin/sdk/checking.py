"""`--check`: trains a user's function straight through and with a restart, and names the state that was not kept."""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from keirin.errors import KeirinError
from keirin.planning.own_code import code_definition, plan_code
from keirin.planning.plan import Plan
from keirin.plugins import Definition
from keirin.plugins.definition import NO_FAMILY
from keirin.sdk.packed_code import Function, packed
from keirin.settings import Settings
from keirin.spec.code_schema import load_code_spec
from keirin.spec.points import at_random
from keirin.spec.space import SearchSpace
from keirin.tuning import environment
from keirin.tuning.process import CodeError, CodeProcess

Variables = Mapping[str, Mapping[str, Any]]

_RESTART_AFTER = 2  # epochs
_COMPARED = 2  # epochs after the restart. All that are left, if an optimiser or its like was not kept
_MOST_NAMED = 8
_WHAT_TO_DO = (
    "Pass each to run.epochs by name, and change it in place. Put a plain number in a dict that you pass. "
    "A DataLoader needs persistent_workers=False."
)
_WHERE_ELSE = (
    "No variable of the function shows why. Look for gradients that are left over at an epoch's end, for a variable "
    "that is first set within the loop, and for state within a library."
)


@dataclass(frozen=True)
class Verdict:
    is_equal: bool
    lines: list[str]
    not_kept: list[str]


@dataclass(frozen=True)
class _Epoch:
    figures: Mapping[str, float] | None
    state: bytes
    has_returned: bool


def check_resuming(function: Function, spec: Mapping[str, Any], say: Callable[[str], None] = lambda _: None) -> Verdict:
    """It runs on this machine, with the first listed definition or else one point of the space."""
    with ExitStack() as stack:
        code = stack.enter_context(packed(function, travels=False))
        plan, listed = plan_code(load_code_spec({**spec, "function": code.function}))
        definition, archive = listed[0] if listed else _drawn(plan), code.file.read()
        say(f"Checking a run with {json.dumps(definition.params)}.")
        settings, variables = Settings.from_environment(), environment.for_own_machine()
        processes = [CodeProcess(settings, variables, slot=0, threads=plan.threads) for _ in range(2)]
        for process in processes:
            stack.callback(process.stop)
        try:
            for process in processes:
                process.load(archive, plan)
            return _Check(plan, definition, *processes).verdict()
        except CodeError as error:
            say(processes[0].output.take() or processes[1].output.take())
            raise KeirinError(f"The function failed, so nothing could be compared. {error}.") from None


def _drawn(plan: Plan) -> Definition:
    assert plan.code and plan.search and plan.search.space
    space = SearchSpace(plan.search.space, NO_FAMILY)
    return replace(code_definition(plan, space.settings(at_random(space, Random(plan.seed)))["params"]), name="check")


class _Check:
    def __init__(self, plan: Plan, definition: Definition, unbroken: CodeProcess, other: CodeProcess) -> None:
        self._plan, self._definition, self._unbroken, self._other = plan, definition, unbroken, other

    def verdict(self) -> Verdict:
        n_before = max(min(_RESTART_AFTER, self._definition.last_epoch - 1), 1)
        at_first, first = self._from_the_start(self._unbroken, n_before)
        resumed = Verdict(True, ["The function ends within its first epochs, so there is no restart to check."], [])
        if not first[-1].has_returned and n_before < self._definition.last_epoch:
            resumed = self._after_restart(first[-1].state, n_before)
        if not self._other.is_running:
            return resumed
        at_again, again = self._from_the_start(self._other, n_before)
        if again == first:
            return resumed
        one, other = next(pair for pair in zip(first, again, strict=False) if pair[0] != pair[1])
        lines = [f"Two unbroken runs differ: {_difference(one, other)}."]
        if names := _differing(at_first, at_again):
            lines.append(f"These differ before the first epoch: {_listed(names, at_first)}.")
        advice = "Give each generator a seed, draw nothing from the clock, and change nothing that the module holds."
        return Verdict(False, [*lines, advice], names)

    def _from_the_start(self, process: CodeProcess, n_epochs: int) -> tuple[Variables, list[_Epoch]]:
        if (step := process.start(self._definition, self._plan)).has_returned:
            return {}, [_Epoch(step.figures, process.state(), True)]
        variables, epochs = process.variables(), [_next_epoch(process)]
        while len(epochs) < n_epochs and not epochs[-1].has_returned:
            epochs.append(_next_epoch(process))
        return variables, epochs

    def _after_restart(self, state: bytes, n_before: int) -> Verdict:
        before, names, problem = self._unbroken.variables(), list[str](), None
        try:
            self._other.start(self._definition, self._plan, state)
            names = _differing(before, self._other.variables())
        except CodeError as error:
            problem = f"The resumed run fails: {error}."
        is_doubtful = any(before[name]["is_stateful"] for name in names)
        number, last = n_before, self._definition.last_epoch
        while problem is None and number < (last if is_doubtful else min(n_before + _COMPARED, last)):
            number, expected = number + 1, _next_epoch(self._unbroken)
            try:
                if (got := _next_epoch(self._other)) != expected:
                    problem = f"After a restart, epoch {number} differs: {_difference(expected, got)}."
            except CodeError as error:
                problem = f"After a restart, epoch {number} fails: {error}."
            if expected.has_returned:
                break
        if problem is None:
            lines = [f"A run that is resumed after epoch {n_before} equals an unbroken one, up to epoch {number}."]
            unused = (
                f"A restart resets {_listed(names, before)}. If later epochs depend on that, pass it to run.epochs."
            )
            return Verdict(True, [*lines, unused] if names else lines, names)
        if not names:
            return Verdict(False, [problem, _WHERE_ELSE], names)
        return Verdict(False, [problem, f"Not kept: {_listed(names, before)}.", _WHAT_TO_DO], names)


def _next_epoch(process: CodeProcess) -> _Epoch:
    step = process.train()
    return _Epoch(step.figures, process.state(), step.has_returned)


def _differing(one: Variables, other: Variables) -> list[str]:
    """Optimisers and their like come first. A variable that only the loop's body sets is in `one` alone."""
    names = [name for name in one if name in other and one[name]["digest"] != other[name]["digest"]]
    return sorted(names, key=lambda name: not one[name]["is_stateful"])


def _listed(names: list[str], variables: Variables) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f"{name} ({variables[name]['type']})" for name in names[:_MOST_NAMED]) + more


def _difference(expected: _Epoch, got: _Epoch) -> str:
    for name, value in (expected.figures or {}).items():
        if (other := (got.figures or {}).get(name)) != value:
            return f"{name} is {other}, and was {value}"
    return (
        "the kept objects are not the same" if got.has_returned == expected.has_returned else "only one run ends there"
    )
