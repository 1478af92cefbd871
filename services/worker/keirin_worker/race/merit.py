"""Turns a job's metric into a merit, of which more is always better."""

import math
from dataclasses import dataclass
from typing import Self

from keirin import registry
from keirin.planning.plan import Plan


@dataclass(frozen=True, kw_only=True)
class MeritScale:
    metric: str
    sign: int  # a merit is the metric's value times this, or in a smooth race the negated Brier score
    perfect: float
    stop_at: float | None

    @classmethod
    def of(cls, plan: Plan) -> Self:
        if plan.code:
            sign, perfect = 1 if plan.code.maximize else -1, math.inf
        else:
            metric = registry.metrics.create(plan.metric)
            sign = 1 if metric.maximize else -1
            perfect = 0.0 if plan.smooth else sign * metric.perfect
        stop_at = None if plan.race.stop_at is None else sign * plan.race.stop_at
        return cls(metric=plan.metric, sign=sign, perfect=perfect, stop_at=stop_at)
