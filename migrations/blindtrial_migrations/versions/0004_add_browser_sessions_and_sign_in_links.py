"""Add browser sessions and sign-in links."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "browser_keys",
        sa.Column("key_hash", sa.String(), nullable=False),
        sa.Column("token_hash", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key_hash", name=op.f("pk_browser_keys")),
    )
    with op.batch_alter_table("browser_keys", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_browser_keys_expires_at"), ["expires_at"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_browser_keys_token_hash"), ["token_hash"], unique=False
        )
