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
from keirin_worker.scheduler.context import Setting
from keirin_worker.search.orders import Order

_HANDOVER_SECONDS = 1.6  # from the deadline to the model on disk, its predictions aside
_LOADING_SECONDS = 6.0  # of a backbone
_FILTER_SHARE = 0.15
_BACKBONE_SHARE = 0.7
_TRAINING_SHARE = 0.7  # of a planned net's time; validation and a margin for error take the rest
_NETS_IN_PORTFOLIO = 2.25  # at full effort


def n_slots(setting: Setting) -> int:
    return max(sum(worker.queue == "train" for worker in workers.present(setting.tx)), 1)


def packing_seconds(setting: Setting, leader: int | None) -> float:
    """What it would take to end now: the leader, or an ensemble's candidates, predict the validation and test parts."""
    row, parts = DefinitionRow, setting.parts
    of_job = select(row.predict_seconds).where(row.job_id == setting.job.id)
    of_leader = setting.tx.scalar(of_job.where(row.position == leader)) or 0.0
    if (
        setting.profile.kind == "images"
        and leader is not None
        and setting.rows[leader].spec["family"] == pretrained.NAME
    ):
        slowest = setting.tx.scalar(of_job.with_only_columns(func.max(row.predict_seconds))) or 0.0
        return _HANDOVER_SECONDS + _LOADING_SECONDS + slowest * parts.test  # its features are known but for these
    seconds = of_leader * (parts.validation + parts.folds * parts.test)
    if setting.spec.ensemble:
        rivals = setting.tx.scalars(of_job.where(row.weights.is_not(None))).all()
        # All predict the validation part and are weighed. About half of the others then join the leader.
        to_weigh = (0.03 + parts.validation * 2e-6) * len(rivals)
        seconds += to_weigh + max(sum(rivals) - of_leader, 0) * (parts.validation + parts.folds * parts.test / 2)
    if setting.profile.kind == "table" and parts.test:
        seconds += min(of_leader * ROWS_FOR_IMPORTANCE, SHARE_OF_TIME * (setting.spec.time or 0))
    return _HANDOVER_SECONDS + seconds


def enter_portfolio(setting: Setting) -> None:
    """Have a worker time one net, and then size the portfolio of images or files to what is left."""
    profile, parts = setting.profile, setting.parts
    if not (timed := candidates.of_job(setting.tx, setting.job)):
        batch_size = Effort.of(setting.spec, parts).batch_size(128 if profile.kind == "images" else 32)
        probe = entry("probe", "convnet" if profile.kind == "images" else "byte_convnet", {}, batch_size=batch_size)
        candidates.owe(setting.tx, setting.job, [{"point": None, "spec": asdict(setting.fitted(probe))}], first=0)
        return
    effort = _effort(setting, timed[0]) if timed[0].measures else None
    warn = partial(events.warn, setting.tx, setting.job)
    for definition in portfolio(setting.spec, profile, parts, earlier=(), warn=warn, effort=effort):
        setting.add(setting.fitted(definition))
    setting.note(awaits_pace=False)


def _effort(setting: Setting, probe: CandidateRow) -> Effort:
    parts, slots, left = setting.parts, n_slots(setting), _left(setting)
    if setting.spec.search and setting.spec.search.family:
        left /= 2  # the user's own search gets the rest
    cost = raw_bytes.PER_BYTE * max(min(parts.mean_bytes, 1024), 100)
    if setting.profile.kind == "images":
        shape = compatibility.image_shape(setting.profile)
        cost = images.cost_of_row(Convnet(), probe.spec["params"], shape, probe.spec["training"]["batch_size"])
    rate: float = cost / (probe.measures or {})["row_seconds"]  # multiplications a second, in training

    def backbone_seconds(multiplications: float) -> float:
        """Features come at the job's precision and from all slots. The test part is predicted in fp32, on one."""
        of_features, of_test = (2.0, 0.8) if setting.spec.precision == "bf16" else (1.2, 1.2)  # over `rate`
        return 2 * _LOADING_SECONDS + multiplications / rate * (
            parts.n_learnt / of_features / slots + parts.test / of_test
        )

    whole = left
    effort = Effort(
        parts, setting.spec.race.max_epochs, 1.0, lambda cost: backbone_seconds(cost) <= _BACKBONE_SHARE * whole
    )
    may_race = (
        pretrained.is_installed()
        and pretrained.allowed()
        and pretrained.NAME in (setting.spec.families or [pretrained.NAME])
    )
    if setting.profile.kind == "images" and may_race and (resolution := images.affordable_resolution(effort)):
        left -= backbone_seconds(images.PER_BACKBONE_PIXEL * resolution**2)
    for_one = rate * _TRAINING_SHARE * max(left, 1) * min(slots / _NETS_IN_PORTFOLIO, 1)
    return replace(effort, scale=for_one / (effort.most_multiplications * parts.folds))


def has_time_to_filter(setting: Setting, screened: Sequence[CandidateRow]) -> bool:
    assert setting.spec.time is not None
    spent = sum((row.measures or {}).get("seconds", 0.0) for row in screened) / n_slots(setting)
    return not screened or spent < _FILTER_SHARE * min(setting.spec.time, 2 * _left(setting))


def next_order(setting: Setting, search: Search) -> Order | None:
    """As many as can still run a race to its end, or failing that one with fewer epochs."""
    ranked = sorted(filter(definitions.is_ranked, setting.rows), key=lambda row: -row.best_merits[-1])
    order = Order(search, search.batch)
    if search.family is None and ranked:
        order = _after_the_best(setting, search, ranked)
    elif search.family is None:
        if not setting.spec.limits or setting.progress.generation > 1:
            return None
        # The whole portfolio was over a limit, and something smaller may not be.
        family = (setting.spec.families or [FAMILY_BY_KIND[setting.profile.kind]])[0]
        order = Order(replace(search, family=family, space=traits.default_space(family)), search.batch)
    kin = [row for row in ranked if row.spec["family"] == order.search.family and row.seconds] or ranked
    if not kin:
        return order
    of_pass = median(_pass_seconds(row, setting.parts.train) for row in kin)
    n_passes, race, count = _left(setting) / max(of_pass, 1e-3), setting.spec.race, search.batch
    while count > 1 and 2 * count * race.min_epochs + race.max_epochs > n_passes:
        count = -(-count // race.eta)
    pace = {"epochs": int(min(max(n_passes - 2 * count + 2, min(3, race.max_epochs)), race.max_epochs))}
    if n_passes < 3 and order.search.family != trees.NAME:
        pace["steps_per_epoch"] = max(
            int(n_passes / 3 * setting.parts.train / kin[0].spec["training"]["batch_size"]), 5
        )
    return replace(order, count=count, over={"training": pace} if pace != {"epochs": race.max_epochs} else {})


def _after_the_best(setting: Setting, search: Search, ranked: Sequence[DefinitionRow]) -> Order:
    """Two generations in three search the leader's family, and the third the best other. The best of it is the base."""
    others = [row for row in ranked if row.spec["family"] != ranked[0].spec["family"]]
    base = (others[0] if others and setting.progress.generation % 3 == 0 else ranked[0]).spec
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


def _left(setting: Setting) -> float:
    return max(jobs.seconds_left(setting.job, setting.tx.now), 0.0)
