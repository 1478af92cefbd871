"""The first tables."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("test_name", sa.Text()),
        sa.Column("options", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("profile", sa.JSON(none_as_null=True)),
        sa.Column("parts", sa.JSON(none_as_null=True)),
        sa.Column("baseline", sa.JSON(none_as_null=True)),
        sa.Column("upload", sa.Text()),
        sa.Column("test_upload", sa.Text()),
        sa.Column("table", sa.Text()),
        sa.Column("test_table", sa.Text()),
        sa.Column("encoded", sa.Text()),
        sa.Column("test_part", sa.Text()),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("request_digest", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_datasets")),
        sa.UniqueConstraint("owner", "idempotency_key", name=op.f("uq_datasets_owner_idempotency_key")),
    )
    op.create_index(op.f("ix_datasets_encoded"), "datasets", ["encoded"])
    op.create_index(op.f("ix_datasets_owner_id"), "datasets", ["owner", "id"])
    op.create_index(op.f("ix_datasets_table"), "datasets", ["table"])
    op.create_index(op.f("ix_datasets_test_part"), "datasets", ["test_part"])
    op.create_index(op.f("ix_datasets_test_table"), "datasets", ["test_table"])
    op.create_index(op.f("ix_datasets_test_upload"), "datasets", ["test_upload"])
    op.create_index(op.f("ix_datasets_upload"), "datasets", ["upload"])
    op.create_table(
        "identity",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_identity")),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_tokens_digest")),
    )
    op.create_table(
        "jobs",
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("dataset_id", sa.Text()),
        sa.Column("spec", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("plan", sa.JSON(none_as_null=True)),
        sa.Column("start_manifest", sa.JSON(none_as_null=True)),
        sa.Column("start_bundle", sa.Text()),
        sa.Column("parent_id", sa.Text()),
        sa.Column("after_id", sa.Text()),
        sa.Column("children", sa.JSON(), nullable=False),
        sa.Column("label", sa.Text()),
        sa.Column("search", sa.JSON(none_as_null=True)),
        sa.Column("task", sa.Text()),
        sa.Column("hardware", sa.Text()),
        sa.Column("irreproducible", sa.Text()),
        sa.Column("epochs_trained", sa.Integer(), nullable=False),
        sa.Column("n_events", sa.Integer(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("clock_started_at", sa.Double()),
        sa.Column("seconds_before", sa.Double(), nullable=False),
        sa.Column("time_limit", sa.Double()),
        sa.Column("schedule_owed_at", sa.Double()),
        sa.Column("decided_at", sa.Double()),
        sa.Column("stop_at_reached", sa.Boolean()),
        sa.Column("winner", sa.JSON(none_as_null=True)),
        sa.Column("model_id", sa.Text()),
        sa.Column("ended_at", sa.Double()),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("request_digest", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_jobs_dataset_id"), ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["parent_id"], ["jobs.id"], name=op.f("fk_jobs_parent_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
        sa.UniqueConstraint("owner", "idempotency_key", name=op.f("uq_jobs_owner_idempotency_key")),
    )
    op.create_index(op.f("ix_jobs_dataset_id"), "jobs", ["dataset_id"])
    op.create_index(op.f("ix_jobs_owner_id"), "jobs", ["owner", "id"])
    op.create_table(
        "candidates",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("point", sa.JSON(none_as_null=True)),
        sa.Column("spec", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("measures", sa.JSON(none_as_null=True)),
        sa.Column("refusal", sa.Text()),
        sa.Column("is_used", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_candidates_job_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "number", name=op.f("pk_candidates")),
    )
    op.create_index(op.f("ix_candidates_task_id"), "candidates", ["task_id"])
    op.create_index(op.f("ix_jobs_parent_id"), "jobs", ["parent_id"])
    op.create_index(op.f("ix_jobs_start_bundle"), "jobs", ["start_bundle"])
    op.create_index(op.f("ix_jobs_status"), "jobs", ["status"])
    op.create_table(
        "additions",
        sa.Column("dataset_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("upload", sa.Text()),
        sa.Column("label", sa.Text()),
        sa.Column("part", sa.Text()),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("fk_additions_dataset_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dataset_id", "position", name=op.f("pk_additions")),
    )
    op.create_index(op.f("ix_additions_upload"), "additions", ["upload"])
    op.create_table(
        "features",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("piece", sa.Integer(), nullable=False),
        sa.Column("content", sa.Text()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_features_job_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "key", "piece", name=op.f("pk_features")),
    )
    op.create_index(op.f("ix_features_content"), "features", ["content"])
    op.create_table(
        "definitions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("best_epoch", sa.Integer(), nullable=False),
        sa.Column("score", sa.Double()),
        sa.Column("best_merits", sa.JSON(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("point", sa.JSON(none_as_null=True)),
        sa.Column("parent", sa.Text()),
        sa.Column("forked_at", sa.Integer(), nullable=False),
        sa.Column("measures", sa.JSON(none_as_null=True)),
        sa.Column("evaluations", sa.JSON(), nullable=False),
        sa.Column("predict_seconds", sa.Double(), nullable=False),
        sa.Column("n_bytes", sa.BigInteger(), nullable=False),
        sa.Column("checkpoint", sa.Text()),
        sa.Column("weights", sa.Text()),
        sa.Column("changed_at", sa.Integer(), nullable=False),
        sa.CheckConstraint("best_epoch <= epoch", name=op.f("ck_definitions_best_epoch_was_trained")),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_definitions_job_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_definitions")),
        sa.UniqueConstraint("job_id", "name", name=op.f("uq_definitions_job_id_name")),
        sa.UniqueConstraint("job_id", "position", name=op.f("uq_definitions_job_id_position")),
    )
    op.create_index(op.f("ix_definitions_checkpoint"), "definitions", ["checkpoint"])
    op.create_index(op.f("ix_definitions_job_id"), "definitions", ["job_id"])
    op.create_index(op.f("ix_definitions_job_id_changed_at"), "definitions", ["job_id", "changed_at"])
    op.create_index(op.f("ix_definitions_weights"), "definitions", ["weights"])
    op.create_table(
        "replicas",
        sa.Column("definition_id", sa.Text(), nullable=False),
        sa.Column("shard", sa.Integer(), nullable=False),
        sa.Column("checkpoint", sa.Text()),
        sa.Column("train_loss", sa.Double(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("observed", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["definition_id"], ["definitions.id"], name=op.f("fk_replicas_definition_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("definition_id", "shard", name=op.f("pk_replicas")),
    )
    op.create_index(op.f("ix_replicas_checkpoint"), "replicas", ["checkpoint"])
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("device", sa.Text()),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_workers")),
    )
    op.create_table(
        "events",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("data", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_events_job_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "number", name=op.f("pk_events")),
    )
    op.create_table(
        "models",
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("job_id", sa.Text()),
        sa.Column("manifest", sa.JSON(none_as_null=True)),
        sa.Column("bundle", sa.Text()),
        sa.Column("insights", sa.Text()),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("request_digest", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_models_job_id"), ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_models")),
        sa.UniqueConstraint("owner", "idempotency_key", name=op.f("uq_models_owner_idempotency_key")),
    )
    op.create_index(op.f("ix_models_bundle"), "models", ["bundle"])
    op.create_index(op.f("ix_models_insights"), "models", ["insights"])
    op.create_index(op.f("ix_models_job_id"), "models", ["job_id"])
    op.create_index(op.f("ix_models_owner_id"), "models", ["owner", "id"])
    op.create_table(
        "epochs",
        sa.Column("definition_id", sa.Text(), nullable=False),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("train_loss", sa.Double(), nullable=False),
        sa.Column("train_score", sa.Double()),
        sa.Column("validation", sa.JSON(none_as_null=True)),
        sa.Column("validation_loss", sa.Double()),
        sa.Column("classes", sa.JSON(none_as_null=True)),
        sa.Column("n_rows", sa.BigInteger(), nullable=False),
        sa.Column("n_bytes", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["definition_id"], ["definitions.id"], name=op.f("fk_epochs_definition_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("definition_id", "epoch", name=op.f("pk_epochs")),
    )
    op.create_table(
        "traces",
        sa.Column("definition_id", sa.Text(), nullable=False),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("batches", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("graph", sa.JSON(none_as_null=True)),
        sa.Column("heatmaps", sa.JSON(none_as_null=True)),
        sa.Column("fault", sa.JSON(none_as_null=True)),
        sa.ForeignKeyConstraint(
            ["definition_id"], ["definitions.id"], name=op.f("fk_traces_definition_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("definition_id", "epoch", name=op.f("pk_traces")),
    )
    op.create_table(
        "members",
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("definition_id", sa.Text(), nullable=False),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("weights", sa.Text()),
        sa.ForeignKeyConstraint(
            ["definition_id"], ["definitions.id"], name=op.f("fk_members_definition_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("fk_members_model_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("model_id", "definition_id", name=op.f("pk_members")),
    )
    op.create_index(op.f("ix_members_weights"), "members", ["weights"])
    op.create_table(
        "predictions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("evaluates", sa.Boolean(), nullable=False),
        sa.Column("rows", sa.LargeBinary()),
        sa.Column("upload", sa.Text()),
        sa.Column("upload_name", sa.Text()),
        sa.Column("seen_at", sa.Double()),
        sa.Column("status_code", sa.Integer()),
        sa.Column("answer", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("fk_predictions_model_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_predictions")),
    )
    op.create_index(op.f("ix_predictions_model_id"), "predictions", ["model_id"])
    op.create_index(op.f("ix_predictions_upload"), "predictions", ["upload"])
    op.create_table(
        "tasks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("dataset_id", sa.Text()),
        sa.Column("job_id", sa.Text()),
        sa.Column("definition_id", sa.Text()),
        sa.Column("model_id", sa.Text()),
        sa.Column("position", sa.Integer()),
        sa.Column("from_epoch", sa.Integer()),
        sa.Column("to_epoch", sa.Integer()),
        sa.Column("decision_epoch", sa.Integer()),
        sa.Column("turn", sa.Double()),
        sa.Column("shard", sa.Integer(), nullable=False),
        sa.Column("features", sa.Text()),
        sa.Column("queue", sa.Text()),
        sa.Column("caption", sa.Text()),
        sa.Column("sent_at", sa.Double()),
        sa.Column("fence", sa.Integer(), nullable=False),
        sa.Column("worker", sa.Text()),
        sa.Column("leased_until", sa.Double()),
        sa.Column("crashes", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("ended_at", sa.Double()),
        sa.CheckConstraint("(status = 'leased') = (leased_until IS NOT NULL)", name=op.f("ck_tasks_lease_has_an_end")),
        sa.CheckConstraint("from_epoch < to_epoch", name=op.f("ck_tasks_chunk_has_epochs")),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_tasks_dataset_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["definition_id"], ["definitions.id"], name=op.f("fk_tasks_definition_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_tasks_job_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("fk_tasks_model_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tasks")),
    )
    op.create_index(op.f("ix_tasks_dataset_id"), "tasks", ["dataset_id"])
    op.create_index(op.f("ix_tasks_definition_id"), "tasks", ["definition_id"])
    op.create_index(op.f("ix_tasks_job_id"), "tasks", ["job_id"])
    op.create_index(op.f("ix_tasks_model_id"), "tasks", ["model_id"])
    op.create_index("ix_tasks_next_in_line", "tasks", ["job_id", "status", "sent_at", "turn", "position"])
    op.create_index(op.f("ix_tasks_status_sent_at"), "tasks", ["status", "sent_at"])
    op.create_index(
        "uq_tasks_open_chunk",
        "tasks",
        ["definition_id", "shard"],
        unique=True,
        sqlite_where=sa.text("status != 'done'"),
        postgresql_where=sa.text("status != 'done'"),
    )
    op.bulk_insert(sa.table("identity", sa.column("id")), [{"id": secrets.token_hex(6)}])
