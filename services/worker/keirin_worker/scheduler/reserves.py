"""Under a `time`, the rest of a table's line-up enters whenever a slot would be idle, before any search does."""

from keirin.portfolios import tables
from keirin.portfolios.recipes import TableSize
from keirin.statuses import DefinitionStatus
from keirin.store import jobs
from keirin_worker.scheduler.context import SearchContext
from keirin_worker.scheduler.time_budget import n_slots

_SHARE_OF_TIME_LEFT = 0.2  # for those that enter together


def enter(context: SearchContext) -> bool:
    """False if none is left that could finish. Their cost is judged by how this race's recipes kept to theirs."""
    plan = context.plan
    size = TableSize.of(context.profile, context.parts, is_monotone=bool(plan.directions))
    line = tables.line_up(size, plan.families or ())
    done = [row for row in context.rows if row.name in line and row.status == DefinitionStatus.COMPLETED]
    slowness = sum(row.seconds for row in done) / sum(line[row.name].seconds(size) for row in done) if done else 1
    left, entered = jobs.seconds_left(context.job, context.tx.now) / slowness, {row.name for row in context.rows}
    waiting = {name: recipe for name, recipe in line.items() if name not in entered and recipe.seconds(size) <= left}
    for name in tables.within(waiting, size, _SHARE_OF_TIME_LEFT * left * n_slots(context.tx)):
        context.add(context.fitted(waiting[name].definition(name, size)))
    return bool(waiting)
