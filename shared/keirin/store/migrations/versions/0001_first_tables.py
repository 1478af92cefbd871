"""The first tables. Their keys and indexes are named by the convention in `Row.metadata`."""

import secrets

import sqlalchemy as sa
from alembic import op
from sqlalchemy.schema import SchemaItem

revision = "0001"
down_revision = None

_JSON = sa.JSON(none_as_null=True)
_IS_OPEN = sa.text("status != 'done'")


def upgrade() -> None:
    op.create_table(
        "datasets",
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("test_name", sa.Text),
        sa.Column("options", _JSON, nullable=False),
        sa.Column("profile", _JSON),
        sa.Column("parts", _JSON),
        sa.Column("baseline", _JSON),
        sa.Column("upload", sa.Text, index=True),
        sa.Column("test_upload", sa.Text, index=True),
        sa.Column("table", sa.Text, index=True),
        sa.Column("test_table", sa.Text, index=True),
        sa.Column("encoded", sa.Text, index=True),
        sa.Column("test_part", sa.Text, index=True),
        *_owned(),
    )
    op.create_table("identity", sa.Column("id", sa.Text, primary_key=True))
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revoked_at", sa.Double),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "jobs",
        sa.Column("status", sa.String(16), nullable=False, index=True),
        sa.Column("dataset_id", sa.Text, sa.ForeignKey("datasets.id", ondelete="SET NULL"), index=True),
        sa.Column("spec", _JSON, nullable=False),
        sa.Column("plan", _JSON),
        sa.Column("start_manifest", _JSON),
        sa.Column("start_bundle", sa.Text, index=True),
        sa.Column("parent_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
        sa.Column("after_id", sa.Text),
        sa.Column("children", sa.JSON, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("search", _JSON),
        sa.Column("task", sa.Text),
        sa.Column("hardware", sa.Text),
        sa.Column("irreproducible", sa.Text),
        sa.Column("epochs_trained", sa.Integer, nullable=False),
        sa.Column("n_events", sa.Integer, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("clock_started_at", sa.Double),
        sa.Column("seconds_before", sa.Double, nullable=False),
        sa.Column("time_limit", sa.Double),
        sa.Column("schedule_owed_at", sa.Double),
        sa.Column("decided_at", sa.Double),
        sa.Column("stop_at_reached", sa.Boolean),
        sa.Column("winner", _JSON),
        sa.Column("model_id", sa.Text),
        sa.Column("ended_at", sa.Double),
        *_owned(),
    )
    op.create_table(
        "candidates",
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("task_id", sa.Text, nullable=False, index=True),
        sa.Column("point", _JSON),
        sa.Column("spec", _JSON, nullable=False),
        sa.Column("measures", _JSON),
        sa.Column("refusal", sa.Text),
        sa.Column("is_used", sa.Boolean, nullable=False),
    )
    op.create_table(
        "additions",
        sa.Column("dataset_id", sa.Text, sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("upload", sa.Text, index=True),
        sa.Column("label", sa.Text),
        sa.Column("part", sa.Text),
    )
    op.create_table(
        "features",
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("piece", sa.Integer, primary_key=True),
        sa.Column("content", sa.Text, index=True),
    )
    op.create_table(
        "definitions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("spec", _JSON, nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("best_epoch", sa.Integer, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("best_merits", sa.JSON, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("point", _JSON),
        sa.Column("parent", sa.Text),
        sa.Column("forked_at", sa.Integer, nullable=False),
        sa.Column("measures", _JSON),
        sa.Column("evaluations", sa.JSON, nullable=False),
        sa.Column("predict_seconds", sa.Double, nullable=False),
        sa.Column("n_bytes", sa.BigInteger, nullable=False),
        sa.Column("checkpoint", sa.Text, index=True),
        sa.Column("weights", sa.Text, index=True),
        sa.Column("changed_at", sa.Integer, nullable=False),
        sa.UniqueConstraint("job_id", "name"),
        sa.UniqueConstraint("job_id", "position"),
        sa.Index(None, "job_id", "changed_at"),
        sa.CheckConstraint("best_epoch <= epoch", name="best_epoch_was_trained"),
    )
    op.create_table(
        "replicas",
        sa.Column("definition_id", sa.Text, sa.ForeignKey("definitions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("shard", sa.Integer, primary_key=True),
        sa.Column("checkpoint", sa.Text, index=True),
        sa.Column("train_loss", sa.Double, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("observed", _JSON, nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("device", sa.Text),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("seen_at", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("data", _JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="SET NULL"), index=True),
        sa.Column("manifest", _JSON),
        sa.Column("bundle", sa.Text, index=True),
        sa.Column("insights", sa.Text, index=True),
        *_owned(),
    )
    op.create_table(
        "epochs",
        sa.Column("definition_id", sa.Text, sa.ForeignKey("definitions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("epoch", sa.Integer, primary_key=True),
        sa.Column("train_loss", sa.Double, nullable=False),
        sa.Column("train_score", sa.Double),
        sa.Column("validation", _JSON),
        sa.Column("validation_loss", sa.Double),
        sa.Column("classes", _JSON),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        sa.Column("n_bytes", sa.BigInteger, nullable=False),
        sa.Column("seconds", _JSON, nullable=False),
    )
    op.create_table(
        "traces",
        sa.Column("definition_id", sa.Text, sa.ForeignKey("definitions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("epoch", sa.Integer, primary_key=True),
        sa.Column("batches", _JSON, nullable=False),
        sa.Column("graph", _JSON),
        sa.Column("heatmaps", _JSON),
        sa.Column("fault", _JSON),
    )
    op.create_table(
        "members",
        sa.Column("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("definition_id", sa.Text, sa.ForeignKey("definitions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("weights", sa.Text, index=True),
    )
    op.create_table(
        "predictions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("evaluates", sa.Boolean, nullable=False),
        sa.Column("rows", sa.LargeBinary),
        sa.Column("upload", sa.Text, index=True),
        sa.Column("upload_name", sa.Text),
        sa.Column("seen_at", sa.Double),
        sa.Column("status_code", sa.Integer),
        sa.Column("answer", sa.LargeBinary),
    )
    op.create_table(
        "tasks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("dataset_id", sa.Text, sa.ForeignKey("datasets.id", ondelete="CASCADE"), index=True),
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
        sa.Column("definition_id", sa.Text, sa.ForeignKey("definitions.id", ondelete="CASCADE"), index=True),
        sa.Column("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="CASCADE"), index=True),
        sa.Column("position", sa.Integer),
        sa.Column("from_epoch", sa.Integer),
        sa.Column("to_epoch", sa.Integer),
        sa.Column("decision_epoch", sa.Integer),
        sa.Column("turn", sa.Double),
        sa.Column("shard", sa.Integer, nullable=False),
        sa.Column("features", sa.Text),
        sa.Column("queue", sa.Text),
        sa.Column("caption", sa.Text),
        sa.Column("sent_at", sa.Double),
        sa.Column("fence", sa.Integer, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("leased_until", sa.Double),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("ended_at", sa.Double),
        sa.Index("ix_tasks_next_in_line", "job_id", "status", "sent_at", "turn", "position"),
        sa.Index(None, "status", "sent_at"),
        sa.Index(
            "uq_tasks_open_chunk",
            "definition_id",
            "shard",
            unique=True,
            sqlite_where=_IS_OPEN,
            postgresql_where=_IS_OPEN,
        ),
        sa.CheckConstraint("(status = 'leased') = (leased_until IS NOT NULL)", name="lease_has_an_end"),
        sa.CheckConstraint("from_epoch < to_epoch", name="chunk_has_epochs"),
    )
    op.bulk_insert(sa.table("identity", sa.column("id")), [{"id": secrets.token_hex(6)}])


def _owned() -> list[SchemaItem]:
    return [
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_digest", sa.Text),
        sa.Column("error", sa.Text),
        sa.UniqueConstraint("owner", "idempotency_key"),
        sa.Index(None, "owner", "id"),
    ]
