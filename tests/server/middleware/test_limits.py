import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosedError

import blindtrial
from tests.support.agents import push
from tests.support.frames import exchange, open_stream
from tests.support.server import car_competition, ok, refused, serving

MEBIBYTE = 2**20


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with serving(
        tmp_path_factory.mktemp("home"), requests_per_second=1, max_open_practice_runs=2
    ) as host:
        yield host


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_gets_413(server, chunked):
    run = server.team(server.create()).open()
    chunks = [b" " * MEBIBYTE] * 17
    for http, path in ((server.admin, "/competitions"), (run.http, f"{run.path}/steps")):
        body = iter(chunks) if chunked else b"".join(chunks)
        response = http.post(path, content=body, headers={"Content-Type": "application/json"})
        assert "16 MiB" in refused(response, 413, "too_large")["message"]


def test_a_frame_past_the_limit_closes_the_stream_and_spares_the_run(server):
    team = server.team(server.create())
    run = team.open()
    with open_stream(server, run, team.token) as stream, pytest.raises(ConnectionClosedError):
        exchange(stream, bytes(17 * MEBIBYTE))
    assert run.step(0)["seq"] == 0


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        pytest.param("[" * 10**5, "nests too deeply", id="deep"),
        ('{"slug": ', "not JSON"),
        ("[]", "expected a table"),
        ('{"\\ud800": 1}', "unknown key"),
        ('{"slug": "\\ud800", "title": "\\u0000"}', "slug"),
    ],
)
def test_a_malformed_body_is_refused_in_the_usual_shape(server, body, cause):
    headers = {"Content-Type": "application/json"}
    response = server.admin.post("/competitions", content=body, headers=headers)
    assert response.is_client_error
    assert cause in response.json()["message"]


def test_a_task_too_large_to_play_is_refused_at_creation_and_in_practice(server):
    for competition in (
        car_competition({"episodes": 10**9}),
        car_competition(test={"lanes": 10**9}),
    ):
        refused(server.admin.post("/competitions", json=competition), 422, "invalid_competition")
    team = server.team(
        server.create(car_competition({"probes": {"every": 1, "episodes": 1}, "episodes": 5000}))
    )
    assert "too large" in team.ask("practice", lanes=100_000).json()["message"]


def test_each_token_has_its_own_rate_and_the_sdk_honours_retry_after(strict):
    slug = strict.create()
    greedy, other = strict.team(slug), strict.team(slug)
    responses = (greedy.http.get(f"/competitions/{slug}") for _ in range(200))
    limited = next(response for response in responses if not response.is_success)
    refused(limited, 429, "rate_limited")
    assert limited.headers["Retry-After"] == "1"
    ok(other.http.get(f"/competitions/{slug}"))
    with blindtrial.Client(strict.url, greedy.token) as client:
        assert [client.competition(slug)["team"] for _ in range(2)] == [greedy.name] * 2


def test_steps_are_never_refused_for_their_rate(strict):
    # A car that coasts from rest never arrives, so both episodes last their 60 steps.
    at_rest = car_competition({"theta": {"start": "fixed", "force": {"uniform": [0.001, 0.002]}}})
    run = strict.team(strict.create(at_rest)).open()
    assert run.play(lambda observation: 1)["seq"] > 100


def test_a_team_has_only_so_many_open_practice_runs(strict):
    team = strict.team(strict.create())
    first, _ = team.open("practice"), team.open("practice")
    response = team.ask("practice")
    refused(response, 429, "too_many_open_runs")
    assert "Retry-After" in response.headers
    ok(team.http.post(f"/runs/{first.id}/abandon"))
    team.open("practice")


def test_metrics_count_steps_for_organizers_only(server):
    def metrics():
        families = text_string_to_metric_families(server.admin.get("/metrics").text)
        return {s.name: s.value for family in families for s in family.samples if not s.labels}

    team = server.team(server.create())
    before = metrics()["blindtrial_steps_total"]
    team.open().play(push, until=4)
    assert metrics()["blindtrial_steps_total"] == before + 5
    assert metrics()["blindtrial_held_bytes"] > 0
    refused(team.http.get("/metrics"), 403, "forbidden")


def test_the_schema_documents_every_route_of_a_run(server):
    paths = ok(server.visitor.get(f"{server.url}/openapi.json"))["paths"]
    for method, path in [
        ("get", "/health"),
        ("post", "/competitions"),
        ("get", "/competitions/{slug}"),
        ("post", "/competitions/{slug}/teams"),
        ("post", "/competitions/{slug}/runs"),
        ("post", "/runs/{id}/tasks/{task}/steps"),
        ("get", "/runs/{id}"),
        ("post", "/competitions/{slug}/close"),
        ("get", "/competitions/{slug}/leaderboard"),
    ]:
        assert paths[f"/api/v1{path}"][method]["description"]
    assert server.visitor.get(f"{server.url}/docs").is_success
    refused(server.visitor.get("/nowhere"), 404, "not_found")


def test_a_competition_named_submissions_is_not_spared_the_limit(server):
    for method in ("PATCH", "POST"):
        response = server.visitor.request(
            method, "/competitions/submissions", content=bytes(17 * MEBIBYTE)
        )
        refused(response, 413, "too_large")


def test_made_up_tokens_share_their_addresss_rate(tmp_path):
    with serving(tmp_path, requests_per_second=1) as server:
        headers = ({"Authorization": f"Bearer made-up-{i}"} for i in range(200))
        assert any(
            server.visitor.get("/competitions", headers=h).status_code == 429 for h in headers
        )


def test_a_teams_practice_lanes_are_bounded_and_abandoning_frees_them(server):
    team = server.team(server.create())
    assert "8,192" in refused(team.ask("practice", lanes=9000), 422, "invalid_input")["message"]
    run = team.open("practice", lanes=5000)
    run.step(0)
    refused(team.ask("practice", lanes=5000), 429, "too_many_open_runs")
    ok(team.http.post(f"/runs/{run.id}/abandon"))
    assert (run.id, "car") not in server.context.live_tasks.loaded
    refused(run.post(1, 0), 409, "run_ended")
    team.open("practice", lanes=5000)
