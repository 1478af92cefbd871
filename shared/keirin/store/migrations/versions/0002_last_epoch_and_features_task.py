"""Each definition holds its last epoch, and frozen features are computed by a task of their own."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_JOBS = sa.table("jobs", sa.column("id"), sa.column("plan", sa.JSON))
_OPEN = "FROM tasks WHERE features IS NOT NULL AND status != 'done'"


def upgrade() -> None:
    _add_recordings()
    connection = op.get_bind()
    plans = sa.select(_JOBS.c.id, _JOBS.c.plan["race"]["max_epochs"].as_integer()).where(_JOBS.c.plan.is_not(None))
    for job_id, max_epochs in connection.execute(plans).all():
        for name, key in (("definitions", "position"), ("candidates", "number")):
            table = sa.table(name, sa.column("job_id"), sa.column(key), sa.column("spec", sa.JSON))
            of_job = table.c.job_id == job_id
            for place, spec in connection.execute(sa.select(table.c[key], table.c.spec).where(of_job)).all():
                settled = spec | {"last_epoch": min(spec["training"]["epochs"], max_epochs)}
                connection.execute(table.update().where(of_job, table.c[key] == place).values(spec=settled))
    # The messages of open tasks bear the old name, so the scheduler is woken to enqueue new ones.
    op.execute(f"UPDATE jobs SET schedule_owed_at = created_at WHERE id IN (SELECT job_id {_OPEN})")
    op.execute(f"UPDATE definitions SET status = 'waiting' WHERE id IN (SELECT definition_id {_OPEN})")
    op.execute(f"DELETE {_OPEN}")
    op.execute("UPDATE tasks SET name = 'compute_features' WHERE features IS NOT NULL")


def _add_recordings() -> None:
    op.create_table(
        "recordings",
        sa.Column("definition_id", sa.Text, nullable=False),
        sa.Column("fold", sa.Integer, nullable=False),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("content", sa.Text),
        sa.PrimaryKeyConstraint("definition_id", "fold", name="pk_recordings"),
        sa.ForeignKeyConstraint(
            ["definition_id"], ["definitions.id"], name="fk_recordings_definition_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_recordings_content", "recordings", ["content"])
