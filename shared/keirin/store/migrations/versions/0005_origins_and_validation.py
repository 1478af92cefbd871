"""A dataset keeps its file's hash, and a model its validation predictions."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("sha256", sa.Text))
    op.add_column("models", sa.Column("validation", sa.Text, index=True))
