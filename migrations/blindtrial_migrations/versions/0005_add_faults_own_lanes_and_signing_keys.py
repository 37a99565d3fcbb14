"""Add faults, own lanes and signing keys."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# Test runs that have ended, in competitions whose result can still change.
_UNREVEALED = """
    stage = 'test' AND ended_at IS NOT NULL AND edition_id IS NULL AND team_id IN (
        SELECT teams.id FROM teams JOIN competitions ON competitions.id = teams.competition_id
        WHERE competitions.revealed_at IS NULL
    )
"""
_BROKEN = """
    id IN (
        SELECT run_id FROM run_tasks
        WHERE CAST(failures AS TEXT) LIKE '%environment_error%'
        OR CAST(failures AS TEXT) LIKE '%non_finite%'
    )
"""


def upgrade() -> None:
    op.add_column("competitions", sa.Column("signing_key", sa.LargeBinary()))
    op.add_column("competitions", sa.Column("unsealed_at", sa.DateTime()))
    for column in (
        sa.Column("own_lanes", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("fault", sa.String()),
        sa.Column("ruling", sa.String()),
        sa.Column("served_at", sa.DateTime()),
        sa.Column("downtime_seconds", sa.Double(), nullable=False, server_default="0"),
    ):
        op.add_column("runs", column)
    op.execute(f"UPDATE runs SET fault = 'environment' WHERE {_UNREVEALED} AND {_BROKEN}")
    lost = "reason = 'platform_fault'"
    op.execute(f"UPDATE runs SET fault = 'platform' WHERE {_UNREVEALED} AND {lost}")
