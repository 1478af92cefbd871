"""The tables. Times are seconds since 1970. A change here needs a migration, and a test says so."""

from dataclasses import asdict
from enum import StrEnum
from typing import Annotated, Any, ClassVar

from msgspec import convert
from sqlalchemy import (
    JSON,
    BigInteger,
    CheckConstraint,
    Double,
    Enum,
    ForeignKey,
    Index,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, declared_attr, mapped_column

from keirin.data.options import DatasetOptions
from keirin.data.profile import Profile
from keirin.data.split_sizes import SplitSizes
from keirin.model.manifest import Manifest
from keirin.planning.plan import Plan, SearchProgress
from keirin.plugins import Definition
from keirin.spec.records import JobSpec
from keirin.statuses import DatasetStatus, DefinitionStatus, JobStatus, ModelStatus, TaskStatus

Id = Annotated[str, mapped_column(primary_key=True)]
Count = Annotated[int, mapped_column(default=0)]
Json = dict[str, Any]
# A blob lives while a column of this kind holds its key.
BlobKey = Annotated[str | None, mapped_column(index=True, info={"blob": True})]
_RECORDS = (DatasetOptions, Definition, JobSpec, Manifest, SplitSizes, Plan, Profile, SearchProgress)


class _Record(TypeDecorator[Any]):
    """A frozen record in Python, and JSON in the database."""

    impl, cache_ok = JSON(none_as_null=True), True

    def __init__(self, kind: Any) -> None:
        self.kind = kind

    def process_bind_param(self, value: Any, _: object) -> Any:
        return value and getattr(self.kind, "to_json", asdict)(value)

    def process_result_value(self, value: Any, _: object) -> Any:
        return value and (self.kind.from_json(value) if hasattr(self.kind, "from_json") else convert(value, self.kind))


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        Json: JSON(none_as_null=True),
        **{kind: _Record(kind) for kind in _RECORDS},
        list[float]: JSON,
        list[str]: JSON,
        list[Json]: JSON(none_as_null=True),
        StrEnum: Enum(StrEnum, native_enum=False, length=16, values_callable=lambda kind: [s.value for s in kind]),
    }


def _belongs_to(table: str, *, on_delete: str = "CASCADE", primary_key: bool = False) -> Any:
    target = ForeignKey(f"{table}.id", ondelete=on_delete)
    return mapped_column(target, primary_key=primary_key, index=not primary_key)


class IdentityRow(Row):
    """One row, which tells this store's messages from those of others on the same broker."""

    __tablename__ = "identity"
    id: Mapped[Id]


class TokenRow(Row):
    __tablename__ = "tokens"
    id: Mapped[Id]
    owner: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[float]
    revoked_at: Mapped[float | None]
    scopes: Mapped[list[str]] = mapped_column(server_default="[]")  # none stands for `write`


class CodeRow(Row):
    """A user's code, by its content's hash. It is kept for a while after its last use, so it need not travel again."""

    __tablename__ = "code"
    owner: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[BlobKey]
    used_at: Mapped[float]


class OwnedRow(Row):
    __abstract__ = True
    id: Mapped[Id]
    owner: Mapped[str]
    created_at: Mapped[float]
    idempotency_key: Mapped[str | None]
    request_digest: Mapped[str | None]
    error: Mapped[str | None]

    @declared_attr.directive
    @classmethod
    def __table_args__(cls) -> tuple[Any, ...]:
        return UniqueConstraint("owner", "idempotency_key"), Index(None, "owner", "id")


class DatasetRow(OwnedRow):
    __tablename__ = "datasets"
    status: Mapped[DatasetStatus]
    name: Mapped[str]  # of its file. A model records it, so it never changes
    title: Mapped[str | None]  # what its owner has renamed it to
    sha256: Mapped[str | None]  # of `upload`, once that has been read
    test_name: Mapped[str | None]
    options: Mapped[DatasetOptions]
    profile: Mapped[Profile | None]
    parts: Mapped[SplitSizes | None]
    baseline: Mapped[Json | None]  # what a model that ignores its input would predict
    samples: Mapped[Json | None] = mapped_column(deferred=True)  # a few cells or files, for the page to show
    upload: Mapped[BlobKey]  # the files as sent. A table's are kept only until they are parsed
    test_upload: Mapped[BlobKey]
    table: Mapped[BlobKey]  # the files as parsed, shared with derived datasets
    test_table: Mapped[BlobKey]
    encoded: Mapped[BlobKey]  # the train and validation parts
    test_part: Mapped[BlobKey]


class AdditionRow(Row):
    """Files that were added to a set of files. A dataset has those of the one it was made from, and its own."""

    __tablename__ = "additions"
    dataset_id: Mapped[str] = _belongs_to("datasets", primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    upload: Mapped[BlobKey]  # a tar of the files of one request
    label: Mapped[str | None]
    part: Mapped[str | None]


class JobRow(OwnedRow):
    """Whoever changes a job, its definitions, tasks or events locks this row first."""

    __tablename__ = "jobs"
    status: Mapped[JobStatus] = mapped_column(index=True)
    name: Mapped[str | None]
    priority: Mapped[int] = mapped_column(default=0, server_default="0")  # of an owner's jobs, the highest goes first
    dataset_id: Mapped[str | None] = _belongs_to("datasets", on_delete="SET NULL")
    spec: Mapped[JobSpec] = mapped_column(deferred=True)  # as submitted, with defaults
    plan: Mapped[Plan | None]
    start_manifest: Mapped[Manifest | None] = mapped_column(deferred=True)  # of the model in `start_from`
    start_bundle: Mapped[BlobKey]  # likewise, until the job ends
    code: Mapped[BlobKey]  # the user's own, until the job ends
    parent_id: Mapped[str | None] = _belongs_to("jobs")
    after_id: Mapped[str | None]  # the stage before
    children: Mapped[list[str]] = mapped_column(default=list)  # a job that has any trains nothing itself
    label: Mapped[str | None]
    search: Mapped[SearchProgress | None]
    task: Mapped[str | None]
    hardware: Mapped[str | None]  # the kind of device that took the first chunk
    irreproducible: Mapped[str | None]  # why the result depends on the clock or the machine
    epochs_trained: Mapped[Count]
    n_events: Mapped[Count]
    seconds: Mapped[float] = mapped_column(default=0.0)  # on the clock before clock_started_at
    clock_started_at: Mapped[float | None]  # None while the clock stands
    seconds_before: Mapped[float] = mapped_column(default=0.0)  # of its `time`, spent before it was submitted
    time_limit: Mapped[float | None]  # on its clock: when the race or the refit must stop, for packing to end in time
    schedule_owed_at: Mapped[float | None]
    decided_at: Mapped[float | None]  # from here on, only the winner's packing and refit are left
    stop_at_reached: Mapped[bool | None]
    winner: Mapped[Json | None]
    model_id: Mapped[str | None]
    ended_at: Mapped[float | None]


class TagRow(Row):
    __tablename__ = "tags"
    job_id: Mapped[str] = _belongs_to("jobs", primary_key=True)
    tag: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int]


class WebhookRow(Row):
    """Where to tell of a job's end, and how the telling has gone."""

    __tablename__ = "webhooks"
    job_id: Mapped[str] = _belongs_to("jobs", primary_key=True)
    url: Mapped[str]
    attempts: Mapped[Count]
    due_at: Mapped[float | None] = mapped_column(index=True)  # if the job has ended. None: no attempt is left to make
    error: Mapped[str | None]  # of the last attempt


class DefinitionRow(Row):
    __tablename__ = "definitions"
    __table_args__ = (
        UniqueConstraint("job_id", "name"),
        UniqueConstraint("job_id", "position"),
        Index(None, "job_id", "changed_at"),
        CheckConstraint("best_epoch <= epoch", name="best_epoch_was_trained"),
    )
    id: Mapped[Id]
    job_id: Mapped[str] = _belongs_to("jobs")
    position: Mapped[int]
    name: Mapped[str]
    spec: Mapped[Definition]
    generation: Mapped[Count]  # of the search; 0 if it was not proposed
    point: Mapped[Json | None]  # in the search space
    parent: Mapped[str | None]  # the name of the definition that it went on from, after epoch `forked_at`
    forked_at: Mapped[Count]
    measures: Mapped[Json | None]
    evaluations: Mapped[list[Json]] = mapped_column(default=list)
    predict_seconds: Mapped[float] = mapped_column(default=0.0)  # for one row
    status: Mapped[DefinitionStatus]
    reason: Mapped[str | None]
    epoch: Mapped[Count]
    best_epoch: Mapped[Count]
    score: Mapped[float | None]
    best_merits: Mapped[list[float]] = mapped_column(default=list)  # the curve as a policy sees it
    seconds: Mapped[float] = mapped_column(default=0.0)
    n_bytes: Mapped[int] = mapped_column(BigInteger, default=0)  # that a family of raw bytes has trained on
    checkpoint: Mapped[BlobKey]  # after `epoch`
    weights: Mapped[BlobKey]  # after `best_epoch`
    changed_at: Mapped[Count]  # the job's n_events when this row last changed


class CandidateRow(Row):
    """A proposal that a worker measures or scores before it may become a definition. Kept until the job ends."""

    __tablename__ = "candidates"
    job_id: Mapped[str] = _belongs_to("jobs", primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    task_id: Mapped[str] = mapped_column(index=True)
    point: Mapped[Json | None]  # None for the net by which a worker's pace is measured
    spec: Mapped[Definition]
    measures: Mapped[Json | None]
    refusal: Mapped[str | None]
    is_used: Mapped[bool] = mapped_column(default=False)


class ReplicaRow(Row):
    """One shard's result for a definition's next epoch, until all are in and have been averaged."""

    __tablename__ = "replicas"
    definition_id: Mapped[str] = _belongs_to("definitions", primary_key=True)
    shard: Mapped[int] = mapped_column(primary_key=True)
    checkpoint: Mapped[BlobKey]
    train_loss: Mapped[float]
    seconds: Mapped[float]
    observed: Mapped[Json]


class RecordingRow(Row):
    """One fold's epochs after those that its definition has committed, until a chunk has replayed them."""

    __tablename__ = "recordings"
    definition_id: Mapped[str] = _belongs_to("definitions", primary_key=True)
    fold: Mapped[int] = mapped_column(primary_key=True)
    epoch: Mapped[int]  # the last
    content: Mapped[BlobKey]  # None if it could not be made


class FeaturesRow(Row):
    """A frozen backbone's features for one piece of a job's images, or the backbone itself, until the job ends."""

    __tablename__ = "features"
    job_id: Mapped[str] = _belongs_to("jobs", primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    piece: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[BlobKey]


class EpochRow(Row):
    """The key is what makes an epoch count once."""

    __tablename__ = "epochs"
    definition_id: Mapped[str] = _belongs_to("definitions", primary_key=True)
    epoch: Mapped[int] = mapped_column(primary_key=True)
    train_loss: Mapped[float | None]  # None for a user's own code, whose figures are all in `validation`
    train_score: Mapped[float | None]
    validation: Mapped[Json | None]
    validation_loss: Mapped[float | None]
    classes: Mapped[list[Json] | None]
    n_rows: Mapped[int] = mapped_column(BigInteger)
    n_bytes: Mapped[int] = mapped_column(BigInteger)
    seconds: Mapped[Json]  # by phase


class TraceRow(Row):
    """What `debug` recorded of a net's epoch, even of one that it did not finish."""

    __tablename__ = "traces"
    definition_id: Mapped[str] = _belongs_to("definitions", primary_key=True)
    epoch: Mapped[int] = mapped_column(primary_key=True)
    batches: Mapped[Json]
    graph: Mapped[list[Json] | None]
    heatmaps: Mapped[list[Json] | None] = mapped_column(deferred=True)
    fault: Mapped[Json | None]


class EventRow(Row):
    __tablename__ = "events"
    job_id: Mapped[str] = _belongs_to("jobs", primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    data: Mapped[Json]
    created_at: Mapped[float]


class ModelRow(OwnedRow):
    __tablename__ = "models"
    status: Mapped[ModelStatus]
    name: Mapped[str | None]
    job_id: Mapped[str | None] = _belongs_to("jobs", on_delete="SET NULL")
    manifest: Mapped[Manifest | None]
    bundle: Mapped[BlobKey]  # during a refit, the model as it was scored
    insights: Mapped[BlobKey]  # JSON. It quotes test rows, and so is no part of the bundle
    validation: Mapped[BlobKey]  # CSV: the out-of-fold predictions. It quotes labels, likewise


class AliasRow(Row):
    """A stable name for a model, which cannot be deleted while it has one. Whoever moves it locks this row first."""

    __tablename__ = "aliases"
    id: Mapped[Id]
    owner: Mapped[str]
    name: Mapped[str]
    model_id: Mapped[str] = _belongs_to("models", on_delete="RESTRICT")
    __table_args__ = (UniqueConstraint("owner", "name"),)


class AliasMoveRow(Row):
    """An alias's history. It outlives the models that it names."""

    __tablename__ = "alias_moves"
    alias_id: Mapped[str] = _belongs_to("aliases", primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    model_id: Mapped[str]
    is_rollback: Mapped[bool]
    created_at: Mapped[float]


class MemberRow(Row):
    """Holds a definition's weights for a model that is being packed, while the race moves on."""

    __tablename__ = "members"
    model_id: Mapped[str] = _belongs_to("models", primary_key=True)
    definition_id: Mapped[str] = _belongs_to("definitions", primary_key=True)
    epoch: Mapped[int]
    weights: Mapped[BlobKey]


class RefitRow(Row):
    """One copy of a scored model's member, which trains again on all rows. It is kept until the model is ready."""

    __tablename__ = "refits"
    model_id: Mapped[str] = _belongs_to("models", primary_key=True)
    definition_id: Mapped[str] = _belongs_to("definitions", primary_key=True)
    copy: Mapped[int] = mapped_column(primary_key=True)  # from 1. Each has a seed of its own
    spec: Mapped[Definition]
    data: Mapped[BlobKey]  # all rows, encoded
    seconds: Mapped[float]  # that it is expected to take
    epoch: Mapped[Count]
    checkpoint: Mapped[BlobKey]
    weights: Mapped[BlobKey]  # once it has reached its last epoch


class TaskRow(Row):
    """Long work that is pending, under a lease or done: preparing, screening, a chunk, packing or evaluating."""

    __tablename__ = "tasks"
    __table_args__ = (
        Index(
            "uq_tasks_open_chunk",
            "definition_id",
            "shard",
            unique=True,
            sqlite_where=text("status != 'done'"),
            postgresql_where=text("status != 'done'"),
        ),
        Index(None, "status", "sent_at"),
        Index("ix_tasks_next_in_line", "job_id", "status", "sent_at", "turn", "position"),
        CheckConstraint("(status = 'leased') = (leased_until IS NOT NULL)", name="lease_has_an_end"),
        CheckConstraint("from_epoch < to_epoch", name="chunk_has_epochs"),
    )
    id: Mapped[Id]
    name: Mapped[str]
    status: Mapped[TaskStatus] = mapped_column(default=TaskStatus.PENDING)
    dataset_id: Mapped[str | None] = _belongs_to("datasets")
    job_id: Mapped[str | None] = _belongs_to("jobs")
    definition_id: Mapped[str | None] = _belongs_to("definitions")
    model_id: Mapped[str | None] = _belongs_to("models")
    position: Mapped[int | None]  # the definition's
    from_epoch: Mapped[int | None]
    to_epoch: Mapped[int | None]
    decision_epoch: Mapped[int | None]  # up to which the policy lets the definition train
    priority: Mapped[float | None] = mapped_column("turn")  # a job's chunks are sent from the lowest
    shard: Mapped[Count]  # from 1; 0 is the whole definition. Of `train_ahead`, the fold
    features: Mapped[str | None]  # the key of those whose piece `shard` it computes
    queue: Mapped[str | None]  # if it is not the usual one for its name
    caption: Mapped[str | None]  # what a monitor shows of its message
    sent_at: Mapped[float | None]  # None while its message is held back
    fence: Mapped[Count]  # rises with every claim; only the latest holder can commit
    worker: Mapped[str | None]
    leased_until: Mapped[float | None]
    crashes: Mapped[Count]
    started_at: Mapped[float | None]
    ended_at: Mapped[float | None]


class WorkerRow(Row):
    """A slot, for as long as it keeps saying that it is there. No decision rests on this."""

    __tablename__ = "workers"
    name: Mapped[Id]
    queue: Mapped[str]
    host: Mapped[str]
    device: Mapped[str | None]
    version: Mapped[str]
    started_at: Mapped[float]
    seen_at: Mapped[float]
    expires_at: Mapped[float]


class PredictionRow(Row):
    """A prediction or evaluation request, for as long as the API waits for its answer."""

    __tablename__ = "predictions"
    id: Mapped[Id]
    model_id: Mapped[str] = _belongs_to("models")
    created_at: Mapped[float]
    evaluates: Mapped[bool]
    rows: Mapped[bytes | None]  # JSON: the request's body or, with an upload, the other fields of its form
    upload: Mapped[BlobKey]  # of a bulk request: its file or its body, and then its answer
    upload_name: Mapped[str | None]  # None for a body
    seen_at: Mapped[float | None]  # when a worker last showed that it is on a long one
    status_code: Mapped[int | None]
    answer: Mapped[bytes | None]  # JSON if the status is 200, else a message
