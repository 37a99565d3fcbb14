"""A database with the tables of 0.1.0 keeps its teams, students, tokens and organizers."""

import json
from contextlib import closing

import pytest
from sqlalchemy import text

from blindtrial_eval.spec.reading import read_competition
from blindtrial_server.contest.callers import hash_token
from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database
from tests.support.organizing import amend, brief_competition, cli_json, play
from tests.support.postgres import postgres_url
from tests.support.server import Team, ok, refused, serving

# Both competitions have a team named Owls and a student 007.
TEAMS = (
    ("first", "Owls", ["008", "007"]),
    ("second", "Owls", ["009"]),
    ("second", "Bats", ["007"]),
    ("first", "Cats", []),
)


def fill(connection):
    def insert(table, **row):
        values = ", ".join(f":{column}" for column in row)
        connection.execute(text(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({values})"), row)
        return connection.scalar(text(f"SELECT MAX(id) FROM {table}"))

    made, ids = {"created_at": "2026-01-01 00:00:00"}, {}
    insert("organizers", name="Ada", token_hash=hash_token("Ada"), **made)
    for slug in ("first", "second"):
        spec = json.dumps(read_competition(brief_competition(slug=slug)).stored())
        fixed = {"secret": bytes(32), "commitment": "", "revision": 0}
        ids[slug] = insert("competitions", slug=slug, spec_json=spec, **fixed, **made)
    flags = {"baseline": False, "disqualified": False, **made}
    for slug, name, students in TEAMS:
        own = {"competition_id": ids[slug]}
        named = {"name": name, "folded_name": name.lower(), "token_hash": hash_token(slug + name)}
        team = insert("teams", **own, **named, **flags)
        for student in students:
            insert("students", **own, student_id=student, folded_id=student, team_id=team)
    moved = json.dumps({"moved": [{"student_id": "007"}]})
    entry = {"at": made["created_at"], "organizer": "Ada", "action": "import_roster"}
    insert("audit_log", **entry, competition_id=ids["first"], details=moved)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_database_of_0_1_0_keeps_its_class_and_can_become_a_series(tmp_path, kind):
    url = postgres_url(tmp_path) if kind == "postgresql" else None
    with (
        closing(Database(Settings(home=tmp_path, database_url=url))) as database,
        database.write_connection() as connection,
    ):
        database.upgrade(connection, "0004")
        fill(connection)
    with serving(tmp_path, database_url=url, workers=0) as host:
        ada, env = host.http("Ada"), host.env("Ada")
        for slug, name, students in TEAMS:
            assert ok(host.http(slug + name).get(f"/competitions/{slug}"))["team"] == name
            listed = cli_json("teams", "list", slug, env=env)
            assert (name, students) in [(team["name"], team["students"]) for team in listed]
        refused(Team(host, "second", "Owls", "firstOwls").ask(), 403, "forbidden")
        assert ok(ada.get("/competitions/second"))["whole_file"]["slug"] == "second"

        ok(amend(host, "first", series="term"))
        later = host.create(brief_competition(series="term"))
        play(Team(host, later, "Owls", "firstOwls"))
        host.team(later, "Moths")
        # With a token of their own, they still know the team's.
        own = ok(host.admin.post(f"/competitions/{later}/people/007/token"))
        moved = cli_json("people", "move", later, "007", "Moths", env=env)
        assert moved["shared_token"] == "Owls"
        assert ok(host.http(own["token"]).get("/competitions/first"))["team"] == "Moths"
        cli_json("people", "erase", later, "007", env=env)
        assert "007" not in [
            own["student_id"] for own in cli_json("people", "list", later, env=env)
        ]
        assert "'007'" not in str(cli_json("audit", env=env))
        assert len(cli_json("people", "list", "second", env=env)) == 2
