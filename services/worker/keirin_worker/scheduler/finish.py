"""Ends the racing: cancels the winner's rivals and orders its model, or fails the job and says why."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from keirin.errors import quoted
from keirin.formatting import sentence
from keirin.planning.plan import Plan
from keirin.statuses import LIVE_DEFINITION, DefinitionStatus, JobStatus
from keirin.store import definitions, evaluations, events, jobs, models
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, EpochRow, JobRow, ModelRow
from keirin_worker.race.rules import Ruling
from keirin_worker.scheduler.contenders import contenders
from keirin_worker.scheduler.standings import Standings


def declare_winner(tx: Transaction, job: JobRow, plan: Plan, standings: Standings, ruling: Ruling) -> None:
    job.decided_at, job.time_limit, rows = tx.now, None, definitions.of_job(tx, job.id)
    if ruling.winner is None:
        jobs.end(tx, job, JobStatus.FAILED, error=_why_all_failed(rows, plan))
        return
    winner, stop_at = rows[ruling.winner], plan.race.stop_at
    if ruling.is_cut_short and not (job.search and job.search.was_late) and (sign := _starvation(rows, winner)):
        advice = "Give it more time or workers, or a machine that is less busy."
        events.warn(tx, job, f"The race was starved of time: {sign}. A better model is likely. {advice}")
    if winner.status in LIVE_DEFINITION:
        definitions.set_status(tx, job, winner, DefinitionStatus.COMPLETED, "the time was up")
    jobs.stop_training(tx, job, "the time was up" if ruling.is_cut_short else f"{winner.name} reached stop_at first")
    if stop_at is not None:
        job.stop_at_reached = ruling.stop_at_reached
        if not ruling.stop_at_reached:
            shortfall = f"No definition reached stop_at {stop_at:g}: the best {plan.metric} is {winner.score:.6g}."
            if plan.race.require_stop_at:
                jobs.end(tx, job, JobStatus.FAILED, error=shortfall)
                return
            events.warn(tx, job, shortfall)
    if plan.code:
        job.winner = _as_winner(tx, winner)
        jobs.end(tx, job, JobStatus.SUCCEEDED)
        return
    entered = [winner]
    if plan.ensemble and not ruling.stop_at_reached:  # else how far the rivals got is a matter of timing
        ranked = [row for row in definitions.ranked(tx, job) if row.weights]
        chosen = contenders([row.position for row in ranked], standings.heats, standings.generations)
        entered = [row for row in ranked if row.position in chosen]
    if not _takes_over_model(tx, job, plan):
        job.model_id = models.order(tx, job, *entered).id
    if plan.evaluators:
        evaluations.enqueue(tx, job, dict.fromkeys([winner, *definitions.finalists(tx, job)]))


def _starvation(rows: Sequence[DefinitionRow], winner: DefinitionRow) -> str | None:
    """A race that fills its time always ends with a few late entrants untrained, which is no sign."""
    n_untrained = sum(row.status in LIVE_DEFINITION and not row.epoch and not row.generation for row in rows)
    is_early = winner.status in LIVE_DEFINITION and winner.best_epoch == winner.epoch < winner.spec.last_epoch / 3
    untrained = f"{n_untrained:,} of {len(rows):,} definitions never trained"
    early = f"the winner was still getting better, at epoch {winner.epoch:,} of {winner.spec.last_epoch:,}"
    return ", and ".join([untrained] * (3 * n_untrained >= len(rows)) + [early] * is_early) or None


def _as_winner(tx: Transaction, row: DefinitionRow) -> dict[str, Any]:
    """Of a user's own code, which makes no model and has no test part."""
    figures = tx.get_one(EpochRow, (row.id, row.best_epoch)).validation
    members = [{"name": row.name, "epoch": row.best_epoch, "weight": 1.0}]
    scores = {"validation": figures, "test": {}, "baseline": {}}
    return {"name": row.name, "params": row.spec.params, "members": members, **scores}


def _takes_over_model(tx: Transaction, job: JobRow, plan: Plan) -> bool:
    """Evaluators never change the winner, and the finalists alone do not tell what `stop_at` or an ensemble chose."""
    if job.after_id is None or not job.spec.only_evaluates:
        return False
    before = tx.get_one(JobRow, job.after_id)
    model = tx.get(ModelRow, before.model_id, with_for_update=True) if before.model_id else None
    adds_ensemble = plan.ensemble and not (before.plan and before.plan.ensemble) and not before.stop_at_reached
    if model is None or adds_ensemble:
        return False
    job.model_id, job.winner = models.copy(tx, job, model).id, before.winner
    job.stop_at_reached = before.stop_at_reached
    return True


def _why_all_failed(rows: Sequence[DefinitionRow], plan: Plan) -> str:
    if not rows:
        return "No definition entered the race."
    for name, limit in plan.limits.items():
        found = [(row.measures or {}).get(name, 0) for row in rows]
        if len(rows) > 1 and min(found) > limit:
            advice = "Raise it, or give a `search` whose space holds smaller ones."
            return (
                f"All {len(rows)} definitions failed: they are over limits.{name}, which is {limit:,.10g}. "
                f"The least was {min(found):,.10g}. {advice}"
            )
    if len(rows) == 1:
        return f"The only definition, {quoted(rows[0].name)}, failed: {sentence(rows[0].reason)}"
    reasons = Counter(row.reason for row in rows).most_common(3)
    return f"All {len(rows)} definitions failed: " + "; ".join(f"{n} × {reason}" for reason, n in reasons) + "."
