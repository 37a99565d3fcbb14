"""Under `secret`, nothing that a team or a visitor can fetch tells G, a scored theta or a key."""

import base64
import json
import re

import pytest

from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import read_competition
from tests.support.agents import push
from tests.support.frames import open_stream, post_frame, receive, request_frame
from tests.support.server import car_competition, ok, refused


def numbers_in(value):
    return {float(text) for text in re.findall(r"\d+\.\d+(?:e-?\d+)?", json.dumps(value))}


def everything_fetchable(server, team, run):
    """Every GET route of the schema, and a refusal of each kind."""
    schema = server.visitor.get(f"{server.url}/openapi.json")
    names = {"slug": team.slug, "id": run.id, "task": "car"}
    responses = [schema, run.post(10**6, 0), run.post(1, 9), team.ask("test"), team.ask("final")]
    responses.append(team.ask("practice", lanes=10**6))
    paths = ["/", f"/competitions/{team.slug}", "/docs"]
    paths += [path for path, methods in schema.json()["paths"].items() if "get" in methods]
    for path in paths:
        url = server.url + re.sub(r"{(\w+)}", lambda found: names.get(found[1], "1"), path)
        for http in (team.http, server.visitor):
            for query in ({}, {"stage": "validation"}, {"stage": "test"}):
                responses.append(http.get(url, params=query))
    assert max(response.status_code for response in responses) < 500
    return "\n".join(f"{response.headers.raw} {response.text}" for response in responses)


@pytest.mark.parametrize("closed", [False, True])
def test_no_reply_error_or_schema_holds_g_a_scored_theta_or_a_key(server, closed):
    competition = car_competition()
    slug = server.create(competition)
    team, spec, secret = server.team(slug), read_competition(competition), server.secret(slug)
    team.run(push, "validation")
    run = team.open("test")
    run.play(push)
    if closed:
        server.close_competition(slug)
    text = everything_fetchable(server, team, run)

    def thetas(stage):
        draw = Draw(spec, bytes.fromhex(secret), stage)
        return numbers_in(draw.thetas(spec.tasks[0], range(spec.lanes(stage))))

    fetched = numbers_in(text)
    assert thetas("practice") <= fetched, "the search would not have found a theta"
    hidden = numbers_in(competition["tasks"][0]["theta"]) | thetas("validation") | thetas("test")
    assert not (hidden - thetas("practice")) & fetched
    key = bytes.fromhex(secret)
    for form in (secret[:16], base64.b64encode(key).decode()[:16], repr(key)[2:20]):
        assert form not in text


def test_what_is_published_does_not_depend_on_g(server):
    wild = {"observation_scale": 50.0, "observation_shift": 7.0, "observation_invert": True}
    views = []
    for theta in ({}, wild):
        team = server.team(server.create(car_competition({"theta": theta})))
        published = ok(team.http.get(f"/competitions/{team.slug}"))
        views.append((published["tasks"], ok(team.ask("test"))["tasks"]))
        assert published["whole_file"] is None
    assert views[0] == views[1]
    assert views[0][0][0]["observation_space"]["high"] == pytest.approx([0.6, 0.07])


def test_an_open_competition_publishes_g_and_bounds_that_cover_it(server):
    theta = {"observation_scale": {"uniform": [1, 10]}}
    slug = server.create(car_competition({"theta": theta}, methodology="open"))
    published = ok(server.visitor.get(f"/competitions/{slug}"))
    assert published["file"]["tasks"][0]["theta"]["observation_scale"] == {"uniform": [1, 10]}
    assert published["tasks"][0]["observation_space"]["high"] == pytest.approx([6, 0.7])


def test_practice_never_draws_a_theta_outside_the_tuning_set(server):
    theta = {"start": "fixed", "observation_shift": {"uniform": [-5, 5]}}
    team = server.team(server.create(car_competition({"theta": theta})))
    table = ok(team.http.get(f"/competitions/{team.slug}"))["file"]["tasks"][0]["table"]
    tuning = sorted(row["observation_shift"][1] for row in table)
    for seed in (0, 1, 99):
        start = team.open("practice", lanes=40, seed=seed).step(0)["observations"]
        # A car at rest shows its velocity's shift.
        assert sorted({velocity for _, velocity in start}) == pytest.approx(tuning)


def test_the_task_and_seed_of_an_agent_are_the_same_under_two_secrets(server):
    def told():
        seen = []

        class Listener:
            def __init__(self, task, seeds):
                seen.append((task, seeds))

            def act(self, step):
                return [1] * len(step.rewards)

        server.team(server.create()).run(Listener, seed=4)
        return seen

    assert told() == told()


def test_a_team_cannot_read_step_or_abandon_another_teams_run(server):
    slug = server.create()
    owner = server.team(slug)
    run = owner.open()
    start = run.step(0)
    for stranger, status, code in [
        (server.team(slug).token, 404, "run_not_found"),
        (server.team(server.create()).token, 404, "run_not_found"),
        (None, 401, "token_missing"),
        ("bt_0123", 401, "token_unknown"),
    ]:
        run.http = server.http(stranger)
        refused(run.http.get(f"/runs/{run.id}"), status, code)
        refused(run.http.get(run.path), status, code)
        refused(run.http.post(f"/runs/{run.id}/abandon"), status, code)
        refused(run.post(0), status, code)
        refused(post_frame(run, request_frame(1, [0] * 6)), status, code)
        with open_stream(server, run, stranger) as stream:
            assert receive(stream)["code"] == code
    run.http = owner.http
    assert run.step(0) == start


def test_an_organizer_reads_a_run_but_cannot_step_it(server):
    run = server.team(server.create()).open()
    run.http = server.admin
    assert run.view()["status"] == "open"
    refused(run.post(0), 403, "forbidden")


def test_only_organizers_create_add_teams_and_close(server):
    slug = server.create()
    team = server.team(slug)
    for path, body in [
        ("/competitions", car_competition()),
        (f"/competitions/{slug}/teams", {"name": "x"}),
        (f"/competitions/{slug}/close", None),
    ]:
        refused(server.visitor.post(path, json=body), 401, "token_missing")
        refused(team.http.post(path, json=body), 403, "forbidden")


def test_a_token_opens_runs_in_its_own_competition_only(server):
    team = server.team(server.create())
    team.slug = server.create()
    refused(team.ask(), 403, "forbidden")


def test_tokens_are_stored_hashed_and_the_admins_file_is_private(server):
    team = server.team(server.create())
    with server.session() as session:
        rows = [
            session.connection().exec_driver_sql(f"SELECT * FROM {table}").all()
            for table in ("teams", "organizers")
        ]
    stored = repr([list(map(tuple, table)) for table in rows])
    assert team.name in stored
    assert team.token[3:] not in stored
    assert server.admin_token[3:] not in stored
    assert server.settings.admin_token_file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("route", ["scores", "curves"])
def test_rivals_validation_lanes_wait_for_the_close(server, route):
    team = server.team(slug := server.create())
    server.team(slug).run(push)
    path = f"/competitions/{slug}/{route}?stage=validation"
    refused(team.http.get(path), 403, "forbidden")
    assert ok(server.admin.get(path))["total"] == 1
    server.close_competition(slug)
    assert ok(server.visitor.get(path))["total"] == 1
