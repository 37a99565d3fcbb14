import json

import pytest

from tests.support.organizing import (
    amend,
    audit,
    brief_competition,
    cli,
    cli_json,
    play,
    reveal,
    to_team,
)
from tests.support.server import ok, refused

ORGANIZERS_ONLY = [
    "PUT /competitions/{slug}",
    "PATCH /competitions/{slug}",
    "POST /competitions/{slug}/close",
    "POST /competitions/{slug}/reveal",
    "GET /competitions/{slug}/teams",
    "POST /competitions/{slug}/teams",
    "POST /competitions/{slug}/roster",
    "POST /competitions/{slug}/teams/Owls/token",
    "POST /competitions/{slug}/teams/Owls/disqualify",
    "POST /competitions/{slug}/teams/Owls/restore",
    "POST /competitions/{slug}/teams/Owls/extension",
    "GET /competitions/{slug}/invites",
    "POST /competitions/{slug}/invites",
    "POST /competitions/{slug}/invites/1/revoke",
    "GET /competitions/{slug}/exports/gradebook.csv?stage=validation",
    "POST /runs/{run}/refund",
    "GET /audit",
    "GET /organizers",
    "POST /organizers",
    "DELETE /organizers/admin",
]


@pytest.fixture(scope="module")
def owls(server):
    team = server.team(server.create(brief_competition()), "Owls")
    return team, play(team)


@pytest.mark.parametrize("route", ORGANIZERS_ONLY)
def test_neither_a_visitor_nor_a_team_can_act_as_an_organizer(server, owls, route):
    team, run = owls
    method, path = route.format(slug=team.slug, run=run.id).split()
    refused(server.visitor.request(method, path, json={}), 401, "token_missing")
    refused(team.http.request(method, path, json={}), 403, "forbidden")


def test_a_second_organizer_acts_under_their_own_name_until_removed(server):
    token = cli_json("organizers", "add", "Assistant", env=server.env())["token"]
    assistant, slug = server.http(token), server.create()
    ok(assistant.post(f"/competitions/{slug}/close"))
    refused(assistant.post("/organizers", json={"name": "Friend"}), 403, "forbidden")
    refused(server.admin.post("/organizers", json={"name": "assistant"}), 409, "name_taken")
    refused(server.admin.delete("/organizers/admin"), 409, "admin_stays")
    assert "Assistant" in cli("organizers", "list", env=server.env()).stdout
    cli("organizers", "remove", "Assistant", env=server.env())
    refused(assistant.get("/audit"), 401, "token_unknown")
    assert [entry["organizer"] for entry in audit(server, slug)] == ["admin", "Assistant"]


def test_every_action_is_logged_once_and_no_token_is(server):
    team = server.team(slug := server.create(brief_competition()))
    base, run = f"/competitions/{slug}", play(team)
    invite = ok(server.admin.post(f"{base}/invites"))
    for _ in range(2):
        ok(
            server.admin.post(
                f"{base}/roster", json={"students": [{"student_id": "1", "team": "A"}]}
            )
        )
        ok(server.admin.post(f"{base}/invites/{invite['id']}/revoke"))
        ok(amend(server, slug, title="New"))
        cli("refund", run.id, "--reason", f"they leaked {team.token}", env=server.env())
        ok(to_team(team, "extension", closes="2999-01-01T00:00Z"))
        ok(to_team(team, "disqualify"))
    for _ in range(2):
        ok(to_team(team, "restore")), ok(to_team(team, "extension", closes=None))
        server.close_competition(slug), ok(reveal(server, slug))
    ok(to_team(team, "token"))
    entries = audit(server, slug)
    assert [entry["action"] for entry in entries] == [
        *("create", "add_team", "invite", "import_roster", "revoke_invite", "amend", "refund"),
        *("extend", "disqualify", "restore", "withdraw_extension", "close", "reveal"),
        "reset_token",
    ]
    assert "bt_" not in json.dumps(entries) and invite["code"] not in json.dumps(entries)
    assert "they leaked [token]" in cli("audit", slug, env=server.env()).stdout
