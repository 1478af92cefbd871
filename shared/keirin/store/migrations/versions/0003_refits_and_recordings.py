"""A scored model's members train again on all rows, and spare slots record epochs ahead."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "refits",
        sa.Column("model_id", sa.Text, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("definition_id", sa.Text, sa.ForeignKey("definitions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("copy", sa.Integer, primary_key=True),
        sa.Column("spec", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("data", sa.Text, index=True),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("checkpoint", sa.Text, index=True),
        sa.Column("weights", sa.Text, index=True),
    )
    op.create_table(
        "recordings",
        sa.Column("definition_id", sa.Text, sa.ForeignKey("definitions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("fold", sa.Integer, primary_key=True),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("content", sa.Text, index=True),
    )
