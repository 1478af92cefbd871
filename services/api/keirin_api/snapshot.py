"""What report.html carries: the answers and events that the page asks the API for, within bounds."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, case, select

from keirin.statuses import DefinitionStatus
from keirin.store import definitions, models
from keirin.store.blobs import Blobs
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, EpochRow, EventRow, JobRow, ModelRow
from keirin_api.records import definitions_page, detailed_record, epoch_record, importance_page, job_record
from keirin_api.schemas.jobs import JobSchema

MOST_DEFINITIONS = 1000
MOST_DETAILED = 30
MOST_EPOCHS = 20_000  # of all definitions together
MOST_EPOCHS_EACH = 200
MOST_CHUNKS = 5000
MOST_WARNINGS = 100
MOST_FAILED = 10  # definitions of a user's own code, whose tracebacks are kept
MOST_OUTPUT = 20_000  # characters of each

_OF_AN_EVENT = ("epoch", "train_loss", "validation_loss", "validation")

Record = dict[str, Any]


def snapshot_of(tx: Transaction, blobs: Blobs, job: JobRow) -> Record:
    record, at = JobSchema().dump(job_record(tx, job)), f"jobs/{job.id}"
    ranked = definitions.ranked(tx, job)
    front = definitions.pareto_front(job, ranked)
    leading = {member["name"] for member in (job.winner or {}).get("members", ())} | {row.name for row in front}
    shown = sorted(ranked, key=lambda row: row.name not in leading)[:MOST_DEFINITIONS]
    n_each = min(MOST_EPOCHS // max(len(shown), 1), MOST_EPOCHS_EACH)
    curves = _curves(tx, job, shown, n_each)
    chunks = _events(tx, job, "chunk.done", MOST_CHUNKS + 1)

    answers = {
        at: record,
        f"{at}/definitions": definitions_page(sorted(shown, key=lambda row: row.position)),
        f"{at}/pareto": definitions_page(front[:MOST_DEFINITIONS]),
    }
    failed = set(
        [row.name for row in shown if record["function"] and row.status == DefinitionStatus.FAILED][:MOST_FAILED]
    )
    for row in [*shown[:MOST_DETAILED], *(row for row in shown if row.name in failed)]:
        answers[f"{at}/definitions/{row.name}"] = detailed_record(row, curves[row.id])
    if record["function"]:
        answers[f"{at}/importance"] = importance_page(ranked)
    if job.dataset_id:
        dataset = tx.get_one(DatasetRow, job.dataset_id)
        said = {key: getattr(dataset.profile, key, None) for key in ("warnings", "weight")}
        answers[f"datasets/{job.dataset_id}"] = {"name": dataset.title or dataset.name, **said}
    if record["model"] and (key := tx.get_one(ModelRow, record["model"]).insights):
        answers[f"models/{record['model']}/insights"] = models.insights(blobs, key) | {"examples": {}}

    names = {row.name for row in shown}
    events = [_epoch_event(row, epoch) for row in shown for epoch in curves[row.id]]
    events += [chunk for chunk in chunks[:MOST_CHUNKS] if chunk["data"]["name"] in names]
    output, is_cut = _output(tx, job, {row.name for row in shown[:MOST_DETAILED]} | failed)
    omissions = {
        f"This report has the best {len(shown):,} of {len(ranked):,} definitions.": len(shown) < len(ranked),
        f"Long curves are thinned to about {n_each} epochs.": any(row.epoch > n_each for row in shown),
        f"The timeline ends after {MOST_CHUNKS:,} chunks.": len(chunks) > MOST_CHUNKS,
        "Of a long output, only the end is kept.": is_cut,
    }
    return {
        "job": job.id,
        "answers": answers,
        "events": events + output + _events(tx, job, "job.warning", MOST_WARNINGS),
        "omissions": [sentence for sentence, applies in omissions.items() if applies],
    }


def _curves(tx: Transaction, job: JobRow, rows: Sequence[DefinitionRow], n_each: int) -> dict[str, list[Record]]:
    """Evenly spaced epochs that validated, and the first, best and last. Only the best has its figures by class."""
    ids = bindparam("ids", [row.id for row in rows], DefinitionRow.id.type, expanding=True, literal_execute=True)
    every = job.plan.race.validate_every if job.plan else 1
    last, is_best = DefinitionRow.epoch, EpochRow.epoch == DefinitionRow.best_epoch
    stride = case((last <= n_each, 1), else_=((last - 1) // (n_each * every) + 1) * every)
    columns = [column for column in EpochRow.__table__.columns if column.name != "classes"]
    query = (
        select(*columns, case((is_best, EpochRow.classes)).label("classes"))
        .join(DefinitionRow, DefinitionRow.id == EpochRow.definition_id)
        .where(DefinitionRow.id.in_(ids), EpochRow.epoch <= last)  # written out, as an old SQLite binds only 999
        .where((EpochRow.epoch % stride == 0) | (EpochRow.epoch == 1) | (EpochRow.epoch == last) | is_best)
    )
    curves = defaultdict[str, list[Record]](list)
    for epoch in tx.execute(query.order_by(EpochRow.epoch)).mappings():
        curves[epoch["definition_id"]].append(epoch_record(EpochRow(**epoch)))
    return curves


def _epoch_event(row: DefinitionRow, epoch: Record) -> Record:
    data = {"name": row.name, "score": row.score, **{key: epoch[key] for key in _OF_AN_EVENT}}
    return {"event": "definition.epoch", "data": data}


def _output(tx: Transaction, job: JobRow, names: set[str]) -> tuple[list[Record], bool]:
    """One event for each of these definitions that has printed, and whether any text was cut."""
    query = select(EventRow.data).where(EventRow.job_id == job.id, EventRow.kind == "definition.output")
    texts, is_cut = dict[str, str](), False
    for data in tx.scalars(query.order_by(EventRow.number).execution_options(yield_per=100)):
        if (name := data["name"]) in names:
            whole = f"{texts[name]}\n{data['text']}" if name in texts else data["text"]
            texts[name], is_cut = whole[-MOST_OUTPUT:], is_cut or len(whole) > MOST_OUTPUT
    return [
        {"event": "definition.output", "data": {"name": name, "text": text}} for name, text in texts.items()
    ], is_cut


def _events(tx: Transaction, job: JobRow, kind: str, most: int) -> list[Record]:
    query = select(EventRow.data).where(EventRow.job_id == job.id, EventRow.kind == kind)
    return [{"event": kind, "data": data} for data in tx.scalars(query.order_by(EventRow.number).limit(most))]
