"""Add faults, own lanes and signing keys, and encode the parts of jobs as runs are encoded."""

import json
import zlib
from typing import Any

import numpy as np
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
_JOBS_WITH_NUMBERS = """
    SELECT jobs.id, jobs.run_id, runs.play, runs.lanes,
        COALESCE(editions.spec_json, competitions.spec_json) AS spec_json
    FROM jobs JOIN runs ON runs.id = jobs.run_id
    JOIN teams ON teams.id = runs.team_id
    JOIN competitions ON competitions.id = teams.competition_id
    LEFT JOIN editions ON editions.id = runs.edition_id
    WHERE jobs.id IN (SELECT job_id FROM job_parts WHERE numbers IS NOT NULL)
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
        sa.Column("libraries", sa.JSON()),
    ):
        op.add_column("runs", column)
    op.add_column("submissions", sa.Column("libraries", sa.JSON()))
    op.create_table(
        "sent_forms",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("sent_at", sa.DateTime(), nullable=False),
        sa.Column("reply", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sent_forms")),
    )
    op.create_index(op.f("ix_sent_forms_sent_at"), "sent_forms", ["sent_at"])
    op.execute(f"UPDATE runs SET fault = 'environment' WHERE {_UNREVEALED} AND {_BROKEN}")
    lost = "reason = 'platform_fault'"
    op.execute(f"UPDATE runs SET fault = 'platform' WHERE {_UNREVEALED} AND {lost}")
    _encode_parts()


def _encode_parts() -> None:
    """Only a job under way, or a rerun that awaits a decision, has parts with numbers."""
    connection = op.get_bind()
    parts = sa.table(
        "job_parts",
        sa.column("job_id"),
        sa.column("number"),
        sa.column("numbers", sa.LargeBinary()),
        sa.column("failures", sa.JSON()),
    )
    for job in connection.execute(sa.text(_JOBS_WITH_NUMBERS)).all():
        tasks = {task["name"]: task for task in json.loads(job.spec_json)["tasks"]}
        in_order = sa.text("SELECT name FROM run_tasks WHERE run_id = :run ORDER BY id")
        names = connection.scalars(in_order, {"run": job.run_id}).all()
        parts_per_task = job.lanes if job.play == "hosted" else 1
        played = sa.select(parts).where(parts.c.job_id == job.id, parts.c.numbers.is_not(None))
        for part in connection.execute(played).all():
            task, first_lane = divmod(part.number - 1, parts_per_task)
            numbers = _encode(part.numbers, job.lanes // parts_per_task, tasks[names[task]])
            failures = {str(int(lane) - first_lane): why for lane, why in part.failures.items()}
            this = parts.update().where(parts.c.job_id == job.id, parts.c.number == part.number)
            connection.execute(this.values(numbers=numbers, failures=failures))


def _encode(numbers: bytes, lanes: int, task: dict[str, Any]) -> bytes:
    """They were compressed float64, a row for each lane: trials' scores, curve, then probes."""
    trials = task.get("trials_per_lane") or 1
    budget = task.get("episodes") or task.get("steps") or task["seconds"]
    rows = np.frombuffer(zlib.decompress(numbers), "<f8").reshape(lanes, -1)
    scores, curve, probes = np.hsplit(rows, [trials, trials + min(100, trials * budget)])
    return scores.tobytes() + zlib.compress(probes.tobytes() + curve.astype("<f4").tobytes(), 1)
