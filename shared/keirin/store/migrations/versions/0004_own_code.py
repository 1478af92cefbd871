"""Jobs race users' own code, which only a token with that scope may send."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "code",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("content", sa.Text, index=True),
        sa.Column("used_at", sa.Double, nullable=False),
    )
    op.add_column("tokens", sa.Column("scopes", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("jobs", sa.Column("code", sa.Text, index=True))
    with op.batch_alter_table("epochs") as epochs:
        epochs.alter_column("train_loss", existing_type=sa.Double, nullable=True)
