"""Plans a job that races a user's own code. It needs no data, so it is known at once whether the spec will do."""

from dataclasses import replace
from typing import Any

from keirin.planning.plan import Plan
from keirin.planning.planner import DEFAULT_MARGIN
from keirin.planning.search import settled_code_search
from keirin.plugins.definition import NO_FAMILY, Definition, Params, Training
from keirin.spec.records import JobSpec


def plan_code(spec: JobSpec) -> tuple[Plan, list[Definition]]:
    """The plan, and the definitions that enter at once."""
    race = spec.race
    if race.policy == "margin" and race.margin is None and race.relative_margin is None:
        race = replace(race, relative_margin=DEFAULT_MARGIN)  # the score's unit is not known
    unused: dict[str, Any] = {"tune_threshold": False, "smooth": False, "precision": "fp32", "refit": False}
    settled: dict[str, Any] = unused | {"race": race, "search": settled_code_search(spec)}
    plan = Plan(**{key: getattr(spec, key) for key in Plan.__dataclass_fields__} | settled)
    listed = spec.definitions or ()
    return plan, [replace(code_definition(plan, one.params), name=one.name, heat=one.heat) for one in listed]


def code_definition(plan: Plan, params: Params) -> Definition:
    """Without a name."""
    training = Training(loss="", epochs=plan.race.max_epochs, class_weights="none")
    return Definition(name="", family=NO_FAMILY, params=params, training=training, last_epoch=training.epochs)
