"""Add faults, own lanes, signing keys and series, and encode jobs' parts as runs are encoded."""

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
_INTO_SERIES = (
    """
    INSERT INTO series_teams (series_id, name, folded_name, token_hash)
    SELECT series_id, name, folded_name, token_hash
    FROM teams JOIN competitions ON competitions.id = competition_id
    WHERE NOT baseline ORDER BY teams.id
    """,
    """
    UPDATE teams SET series_team_id = (
        SELECT shared.id FROM series_teams AS shared JOIN competitions USING (series_id)
        WHERE competitions.id = teams.competition_id AND shared.folded_name = teams.folded_name
    )
    """,
    """
    INSERT INTO people (series_id, student_id, folded_id, series_team_id, knows_team_token)
    SELECT series_id, student_id, folded_id, series_team_id, true
    FROM students JOIN teams ON teams.id = team_id
    JOIN competitions ON competitions.id = teams.competition_id ORDER BY students.id
    """,
    """
    INSERT INTO members (team_id, person_id)
    SELECT teams.id, people.id FROM people JOIN teams USING (series_team_id)
    """,
    """
    UPDATE audit_log SET series_id = (
        SELECT series_id FROM competitions WHERE competitions.id = audit_log.competition_id
    )
    """,
)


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
        sa.Column("late_at", sa.DateTime()),
        sa.Column("due_at", sa.DateTime()),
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
    _add_series_tables()
    _give_each_competition_a_series()


def _add_series_tables() -> None:
    op.create_table(
        "series",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("name", sa.String()),
        sa.UniqueConstraint("name", name="uq_series_name"),
    )
    op.create_table(
        "series_teams",
        sa.Column("id", sa.Integer(), primary_key=True),
        _key("series_teams", "series_id", "series", nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("folded_name", sa.String(), nullable=False),
        sa.Column("former_names", sa.JSON()),
        sa.Column("token_hash", sa.String()),
        sa.UniqueConstraint(
            "series_id", "folded_name", name="uq_series_teams_series_id_folded_name"
        ),
        sa.UniqueConstraint("token_hash", name="uq_series_teams_token_hash"),
    )
    op.create_table(
        "people",
        sa.Column("id", sa.Integer(), primary_key=True),
        _key("people", "series_id", "series", nullable=False),
        sa.Column("student_id", sa.String(), nullable=False),
        sa.Column("folded_id", sa.String(), nullable=False),
        *(sa.Column(name, sa.String()) for name in ("name", "email", "login", "canvas_id")),
        _key("people", "series_team_id", "series_teams"),
        sa.Column("token_hash", sa.String()),
        sa.Column("knows_team_token", sa.Boolean(), nullable=False),
        sa.UniqueConstraint("series_id", "folded_id", name="uq_people_series_id_folded_id"),
        sa.UniqueConstraint("token_hash", name="uq_people_token_hash"),
    )
    op.create_table(
        "members",
        _key("members", "team_id", "teams", nullable=False),
        _key("members", "person_id", "people", nullable=False),
        sa.PrimaryKeyConstraint("team_id", "person_id", name="pk_members"),
    )
    op.create_index("ix_people_series_team_id", "people", ["series_team_id"])
    op.create_index("ix_members_person_id", "members", ["person_id"])
    for table, column, target, ondelete in (
        ("competitions", "series_id", "series", None),
        ("audit_log", "series_id", "series", None),
        ("teams", "series_team_id", "series_teams", None),
        ("runs", "person_id", "people", "SET NULL"),
        ("submissions", "person_id", "people", "SET NULL"),
    ):
        with op.batch_alter_table(table) as batch:
            batch.add_column(_key(table, column, target, ondelete=ondelete))
            batch.create_index(f"ix_{table}_{column}", [column])
    op.add_column("teams", sa.Column("pseudonym", sa.String()))
    role = sa.Column("role", sa.String(), nullable=False, server_default="organizer")
    op.add_column("organizers", role)
    op.add_column("organizers", sa.Column("series", sa.JSON()))
    op.add_column("organizers", sa.Column("login", sa.String()))


def _key(
    table: str, column: str, target: str, *, nullable: bool = True, ondelete: str | None = None
) -> sa.Column[int]:
    key = sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{column}", ondelete=ondelete)
    return sa.Column(column, sa.Integer(), key, nullable=nullable)


def _give_each_competition_a_series() -> None:
    """Its teams' tokens and its students move there."""
    connection = op.get_bind()
    link = sa.text(
        "UPDATE competitions SET series_id = (SELECT MAX(id) FROM series) WHERE id = :id"
    )
    for competition in connection.scalars(sa.text("SELECT id FROM competitions ORDER BY id")).all():
        op.execute("INSERT INTO series (name) VALUES (NULL)")
        connection.execute(link, {"id": competition})
    for statement in _INTO_SERIES:
        op.execute(statement)
    op.drop_table("students")
    with op.batch_alter_table("competitions") as batch:
        batch.alter_column("series_id", existing_type=sa.Integer(), nullable=False)
    with op.batch_alter_table("teams") as batch:
        batch.drop_constraint("uq_teams_token_hash", type_="unique")
        batch.drop_column("token_hash")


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
