"""Turns `time` into a plan.

From what epochs, scores and predictions have cost so far, it decides anew each time how many definitions to enter,
how long they train, and when racing must stop for the model to be there in time.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from statistics import median

from sqlalchemy import func, select

from keirin.families import pretrained, traits, trees
from keirin.families.convnet import Convnet
from keirin.planning import compatibility
from keirin.planning.search import FAMILY_BY_KIND
from keirin.portfolios import images, raw_bytes
from keirin.portfolios.effort import Effort
from keirin.portfolios.entry import entry
from keirin.portfolios.selection import portfolio
from keirin.spec.records import Search
from keirin.store import candidates, definitions, events, jobs, workers
from keirin.store.tables import CandidateRow, DefinitionRow
from keirin_worker.packing.insights.costs import ROWS_FOR_IMPORTANCE, SHARE_OF_TIME
from keirin_worker.scheduler.chunk_order import epoch_seconds
from keirin_worker.scheduler.context import SearchContext
from keirin_worker.search.orders import Order

_HANDOVER_SECONDS = 1.6  # from the deadline to the model on disk, its predictions aside
_LOADING_SECONDS = 6.0  # of a backbone
_FILTER_SHARE = 0.15
_BACKBONE_SHARE = 0.7
_TRAINING_SHARE = 0.7  # of a planned net's time; validation and a margin for error take the rest
_NETS_IN_PORTFOLIO = 2.25  # at full effort


def n_slots(context: SearchContext) -> int:
    return max(sum(worker.queue == "train" for worker in workers.present(context.tx)), 1)


def packing_seconds(context: SearchContext, leader: int | None) -> float:
    """What it would take to end now: the leader, or an ensemble's candidates, predict the validation and test parts."""
    row, parts = DefinitionRow, context.parts
    of_job = select(row.predict_seconds).where(row.job_id == context.job.id)
    of_leader = context.tx.scalar(of_job.where(row.position == leader)) or 0.0
    if (
        context.profile.kind == "images"
        and leader is not None
        and context.rows[leader].spec["family"] == pretrained.NAME
    ):
        slowest = context.tx.scalar(of_job.with_only_columns(func.max(row.predict_seconds))) or 0.0
        return _HANDOVER_SECONDS + _LOADING_SECONDS + slowest * parts.test  # its features are known but for these
    seconds = of_leader * (parts.validation + parts.folds * parts.test)
    if context.spec.ensemble:
        rivals = context.tx.scalars(of_job.where(row.weights.is_not(None))).all()
        # All predict the validation part and are weighed. About half of the others then join the leader.
        to_weigh = (0.03 + parts.validation * 2e-6) * len(rivals)
        seconds += to_weigh + max(sum(rivals) - of_leader, 0) * (parts.validation + parts.folds * parts.test / 2)
    if context.profile.kind == "table" and parts.test:
        seconds += min(of_leader * ROWS_FOR_IMPORTANCE, SHARE_OF_TIME * (context.spec.time or 0))
    return _HANDOVER_SECONDS + seconds


def enter_portfolio(context: SearchContext) -> None:
    """Have a worker time one net, and then size the portfolio of images or files to what is left."""
    profile, parts = context.profile, context.parts
    if not (timed := candidates.of_job(context.tx, context.job)):
        batch_size = Effort.of(context.spec, parts).batch_size(128 if profile.kind == "images" else 32)
        probe = entry("probe", "convnet" if profile.kind == "images" else "byte_convnet", {}, batch_size=batch_size)
        candidates.enqueue(context.tx, context.job, [{"point": None, "spec": asdict(context.fitted(probe))}], first=0)
        return
    effort = _effort(context, timed[0]) if timed[0].measures else None
    warn = partial(events.warn, context.tx, context.job)
    for definition in portfolio(context.spec, profile, parts, earlier=(), warn=warn, effort=effort):
        context.add(context.fitted(definition))
    context.note(awaits_pace=False)


def _effort(context: SearchContext, probe: CandidateRow) -> Effort:
    parts, slots, left = context.parts, n_slots(context), _left(context)
    if context.spec.search and context.spec.search.family:
        left /= 2  # the user's own search gets the rest
    cost = raw_bytes.PER_BYTE * max(min(parts.mean_bytes, 1024), 100)
    if context.profile.kind == "images":
        shape = compatibility.image_shape(context.profile)
        cost = images.cost_of_row(Convnet(), probe.spec["params"], shape, probe.spec["training"]["batch_size"])
    rate: float = cost / (probe.measures or {})["row_seconds"]  # multiplications a second, in training

    def backbone_seconds(multiplications: float) -> float:
        """Features come at the job's precision and from all slots. The test part is predicted in fp32, on one."""
        of_features, of_test = (2.0, 0.8) if context.spec.precision == "bf16" else (1.2, 1.2)  # over `rate`
        return 2 * _LOADING_SECONDS + multiplications / rate * (
            parts.n_learnt / of_features / slots + parts.test / of_test
        )

    whole = left
    effort = Effort(
        parts, context.spec.race.max_epochs, 1.0, lambda cost: backbone_seconds(cost) <= _BACKBONE_SHARE * whole
    )
    may_race = (
        pretrained.is_installed()
        and pretrained.allowed()
        and pretrained.NAME in (context.spec.families or [pretrained.NAME])
    )
    if context.profile.kind == "images" and may_race and (resolution := images.affordable_resolution(effort)):
        left -= backbone_seconds(images.PER_BACKBONE_PIXEL * resolution**2)
    for_one = rate * _TRAINING_SHARE * max(left, 1) * min(slots / _NETS_IN_PORTFOLIO, 1)
    return replace(effort, scale=for_one / (effort.most_multiplications * parts.folds))


def has_time_to_filter(context: SearchContext, screened: Sequence[CandidateRow]) -> bool:
    assert context.spec.time is not None
    spent = sum((row.measures or {}).get("seconds", 0.0) for row in screened) / n_slots(context)
    return not screened or spent < _FILTER_SHARE * min(context.spec.time, 2 * _left(context))


def next_order(context: SearchContext, search: Search) -> Order | None:
    """As many as can still run a race to its end, or failing that one with fewer epochs."""
    ranked = sorted(filter(definitions.is_ranked, context.rows), key=lambda row: -row.best_merits[-1])
    order = Order(search, search.batch)
    if search.family is None and ranked:
        order = _after_the_best(context, search, ranked)
    elif search.family is None:
        if not context.spec.limits or context.progress.generation > 1:
            return None
        # The whole portfolio was over a limit, and something smaller may not be.
        family = (context.spec.families or [FAMILY_BY_KIND[context.profile.kind]])[0]
        order = Order(replace(search, family=family, space=traits.default_space(family)), search.batch)
    kin = [row for row in ranked if row.spec["family"] == order.search.family and row.seconds] or ranked
    if not kin:
        return order
    of_pass = median(_pass_seconds(row, context.parts.train) for row in kin)
    n_passes, race, count = _left(context) / max(of_pass, 1e-3), context.spec.race, search.batch
    while count > 1 and 2 * count * race.min_epochs + race.max_epochs > n_passes:
        count = -(-count // race.eta)
    pace = {"epochs": int(min(max(n_passes - 2 * count + 2, min(3, race.max_epochs)), race.max_epochs))}
    if n_passes < 3 and order.search.family != trees.NAME:
        pace["steps_per_epoch"] = max(
            int(n_passes / 3 * context.parts.train / kin[0].spec["training"]["batch_size"]), 5
        )
    return replace(order, count=count, over={"training": pace} if pace != {"epochs": race.max_epochs} else {})


def _after_the_best(context: SearchContext, search: Search, ranked: Sequence[DefinitionRow]) -> Order:
    """Two generations in three search the leader's family, and the third the best other. The best of it is the base."""
    others = [row for row in ranked if row.spec["family"] != ranked[0].spec["family"]]
    base = (others[0] if others and context.progress.generation % 3 == 0 else ranked[0]).spec
    space = traits.default_space(base["family"])
    params = {key: value for key, value in base["params"].items() if key != "widths" or "width" not in space}
    training = {**base["training"], "epochs": None, "steps_per_epoch": None}
    return Order(
        replace(search, family=base["family"], space=space), search.batch, {"params": params, "training": training}
    )


def _pass_seconds(row: DefinitionRow, n_train: int) -> float:
    training = row.spec["training"]
    n_rows = (training["steps_per_epoch"] or 0) * training["batch_size"] or n_train
    return float(epoch_seconds(row) * n_train / n_rows)


def _left(context: SearchContext) -> float:
    return max(jobs.seconds_left(context.job, context.tx.now), 0.0)
