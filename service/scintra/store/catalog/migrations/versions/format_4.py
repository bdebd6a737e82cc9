"""Format 4: a quick checksum of each file. Older files have none, and are checked by SHA-256."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    for table in ("objects", "expired_objects"):
        op.add_column(table, sa.Column("checksum", TEXT, nullable=False, server_default=""))
