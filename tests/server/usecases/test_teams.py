import numpy as np
import pytest

from blindtrial_envs.errors import RefusedError
from blindtrial_eval.protocol.frames import Request, encode_request
from tests.support.agents import coast
from tests.support.frames import exchange_after_release, open_stream
from tests.support.organizing import brief_competition, cli, cli_json, names_on, play, to_team
from tests.support.server import Team, ok, refused


@pytest.mark.parametrize("stage", ["practice", "test"])
def test_a_reset_stops_the_old_token_on_an_open_stream_and_the_new_one_plays_on(server, stage):
    team = server.team(server.create())
    run = team.open(stage)
    actions = np.ones(run.lanes, "<i4")
    with open_stream(server, run, team.token) as stream:
        for request in Request(0), Request(1, actions):
            stream.send(encode_request(request))
            assert isinstance(stream.recv(60), bytes)
        token = cli_json("teams", "reset", team.slug, team.name, env=server.env())["token"]
        frame = encode_request(Request(2, actions))
        answer = exchange_after_release(stream, frame, server, run, team.token)
        assert answer["code"] == "token_unknown"
    refused(team.ask(), 401, "token_unknown")
    run.http = server.http(token)
    assert run.step(2, 0)["seq"] == 2


def test_a_disqualified_team_leaves_the_boards_and_comes_back_when_restored(server):
    slug = server.create(brief_competition())
    cheat, _ = server.team(slug, "cheat"), play(server.team(slug, "honest"))
    play(cheat)
    runs = [cheat.open("test"), cheat.open("practice")]
    for run in runs:
        run.step(0)
    assert names_on(server, slug, "validation") == ["cheat", "honest"]

    cli("teams", "disqualify", slug, "CHEAT", "--reason", "copied", env=server.env())
    assert names_on(server, slug, "validation") == ["honest"]
    for run in runs:
        refused(run.post(1, 0), 409, "run_ended")
    refused(cheat.ask("practice"), 403, "disqualified")

    cli("teams", "restore", slug, "cheat", env=server.env())
    assert names_on(server, slug, "validation") == ["cheat", "honest"]
    cheat.open("validation").play(coast)


@pytest.mark.parametrize("name", ["a/b/token", "..", "50% ?#", "猫 [bold]", "=1+1"])
def test_any_name_can_be_addressed_and_listed(server, name):
    team = server.team(server.create(), name)
    assert ok(to_team(team, "disqualify"))["name"] == name
    assert name in cli("teams", "list", team.slug, env=server.env()).stdout


def test_an_unknown_team_is_answered_with_the_nearest(server):
    team = server.team(server.create(), "Falcons")
    team.name = "Falcon"
    assert "'Falcons'" in refused(to_team(team, "token"), 404, "team_not_found")["message"]


def test_an_invite_admits_teams_until_it_is_used_up_or_revoked(server):
    slug, other = server.create(brief_competition()), server.create()
    single = cli_json("teams", "invite", slug, "--max-teams", 1, env=server.env())
    common = cli_json("teams", "invite", slug, env=server.env())

    def join(name, code, slug=slug):
        return server.visitor.post(f"/competitions/{slug}/join", json={"name": name, "code": code})

    as_typed = single["code"].lower().replace("-", " ")
    joined = cli_json("teams", "join", slug, "Owls", "--code", as_typed, "--url", server.url)
    play(Team(server, slug, **joined))
    refused(join("Bats", single["code"]), 403, "invite_ended")
    refused(join("Bats", common["code"][:-1]), 403, "invite_unknown")
    refused(join("Bats", common["code"], other), 403, "invite_unknown")
    refused(join("owls", common["code"]), 409, "name_taken")
    ok(join("Bats", common["code"]))
    with pytest.raises(RefusedError, match="has no invite"):
        cli("teams", "revoke", other, common["id"], env=server.env())
    cli("teams", "revoke", slug, common["id"], env=server.env())
    refused(join("Cats", common["code"]), 403, "invite_ended")
    assert [own["teams"] for own in cli_json("teams", "invites", slug, env=server.env())] == [1, 1]
    assert common["code"] not in cli("teams", "invites", slug, env=server.env()).stdout
