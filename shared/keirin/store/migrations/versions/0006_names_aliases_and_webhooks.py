"""Jobs have names, tags, a priority and a webhook. Datasets and models can be renamed, and models have aliases."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("name", sa.Text))
    op.add_column("jobs", sa.Column("priority", sa.Integer, nullable=False, server_default="0"))
    op.add_column("datasets", sa.Column("title", sa.Text))
    op.add_column("models", sa.Column("name", sa.Text))
    op.create_table(
        "tags",
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("tag", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, nullable=False),
    )
    op.create_table(
        "webhooks",
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Double, index=True),
        sa.Column("error", sa.Text),
    )
    op.create_table(
        "aliases",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="RESTRICT"), nullable=False, index=True),
        sa.UniqueConstraint("owner", "name"),
    )
    op.create_table(
        "alias_moves",
        sa.Column("alias_id", sa.Text, sa.ForeignKey("aliases.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("model_id", sa.Text, nullable=False),
        sa.Column("is_rollback", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
