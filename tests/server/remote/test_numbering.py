"""Repeats are answered, and whatever else is not the next step changes nothing."""

import pytest

from tests.support.agents import push
from tests.support.frames import exchange, open_stream, post_frame, read_reply, request_frame
from tests.support.server import car_competition, ok, refused


def shown(reply):
    """When a step was saved depends on the clock; the rest does not."""
    return {key: value for key, value in reply.items() if key != "saved_seq"}


@pytest.fixture(scope="module")
def slug(server):
    return server.create()


@pytest.fixture(scope="module")
def undisturbed(server, slug):
    run = server.team(slug).open()
    return [shown(run.step(seq, 2 if seq else None)) for seq in range(4)]


@pytest.fixture
def team(server, slug):
    return server.team(slug)


@pytest.fixture
def run(team):
    run = team.open()
    run.step(0)
    run.step(1, 2)
    run.step(2, 2)
    return run


def test_a_repeated_step_returns_the_stored_reply(team, undisturbed):
    run = team.open()
    for seq in range(4):
        first = run.step(seq, 2 if seq else None)
        assert run.step(seq, 2 if seq else None) == first
        assert shown(first) == undisturbed[seq]


def test_a_step_repeated_by_another_route_is_the_same_step(server, team, run, undisturbed):
    frame = request_frame(2, [2] * 6)
    assert shown(read_reply(post_frame(run, frame).content)) == undisturbed[2]
    with open_stream(server, run, team.token) as stream:
        assert shown(exchange(stream, frame)) == undisturbed[2]
    assert shown(run.step(2, 2.0)) == undisturbed[2]


@pytest.mark.parametrize(
    ("body", "status", "code", "cause"),
    [
        ('{"seq": 4, "actions": [2,2,2,2,2,2]}', 409, "out_of_turn", "step 3 is expected"),
        ('{"seq": 1, "actions": [2,2,2,2,2,2]}', 409, "out_of_turn", "step 3 is expected"),
        ('{"seq": 0}', 409, "out_of_turn", "step 3 is expected"),
        ('{"seq": 2, "actions": [2,2,2,2,2,0]}', 409, "actions_changed", "different actions"),
        ('{"seq": 2, "actions": [2,2,2,2,2,2], "forfeits": [1]}', 409, "actions_changed", "Step 3"),
        ('{"seq": 3, "actions": [2,2,2]}', 422, "invalid_actions", "got [3], expected [6]"),
        ('{"seq": 3, "actions": [[2],[2],[2],[2],[2],[2]]}', 422, "invalid_actions", "shape"),
        ('{"seq": 3, "actions": [2,2,2,2,2,[2]]}', 422, "invalid_actions", "one shape"),
        (
            '{"seq": 3, "actions": [2,2,2,2,NaN,2]}',
            422,
            "invalid_actions",
            "Lane 4: the action nan",
        ),
        ('{"seq": 3, "actions": [2,2,2,2,2,3]}', 422, "invalid_actions", "unknown action 3"),
        ('{"seq": 3, "actions": [-1,2,2,2,2,2]}', 422, "invalid_actions", "from 0 to 2"),
        ('{"seq": 3, "actions": [1.5,2,2,2,2,2]}', 422, "invalid_actions", "unknown action 1.5"),
        ('{"seq": 3, "actions": [4294967298,2,2,2,2,2]}', 422, "invalid_actions", "unknown"),
        ('{"seq": 3, "actions": ["2",2,2,2,2,2]}', 422, "invalid_actions", "numbers"),
        ('{"seq": 3, "actions": [null,2,2,2,2,2]}', 422, "invalid_actions", "numbers"),
        ('{"seq": 3}', 422, "invalid_actions", "needs actions"),
        ('{"seq": 3, "actions": [2,2,2,2,2,2], "forfeits": [6]}', 422, "invalid_actions", "lane 6"),
        ('{"seq": 3, "action": [2,2,2,2,2,2]}', 422, "invalid_input", "did you mean 'actions'"),
        ('{"seq": -1}', 422, "invalid_input", "seq"),
        ("[3]", 422, "invalid_input", "expected a table"),
        ('{"seq": 3,', 422, "invalid_input", "not JSON"),
        pytest.param("[" * 10**5, 422, "invalid_input", "not JSON", id="deep"),
    ],
)
def test_a_bad_step_is_refused_and_changes_nothing(run, undisturbed, body, status, code, cause):
    refusal = refused(run.http.post(f"{run.path}/steps", content=body), status, code)
    assert cause in refusal["message"]
    assert refusal.get("expected", 3) == 3
    assert shown(run.step(3, 2)) == undisturbed[3]


@pytest.mark.parametrize(
    ("frame", "code", "cause"),
    [
        (request_frame(5, [2] * 6), "out_of_turn", "step 3 is expected"),
        (request_frame(2, [0] * 6), "actions_changed", "different actions"),
        (request_frame(3, [2] * 5), "invalid_actions", "got 20 bytes, expected 24"),
        (request_frame(3, [2] * 5 + [7]), "invalid_actions", "Lane 5: unknown action 7"),
        (request_frame(3, [2] * 6, version=9), "invalid_frame", "version 9"),
        (request_frame(3, forfeits=[0, 1])[:-4], "invalid_frame", "2 forfeits"),
        (b"\x01\x01", "invalid_frame", "at least 16 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_is_refused_and_changes_nothing(
    server, team, run, undisturbed, frame, code, cause
):
    posted = post_frame(run, frame)
    assert posted.is_client_error
    with open_stream(server, run, team.token) as stream:
        for refusal in (posted.json(), exchange(stream, frame)):
            assert refusal["code"] == code
            assert cause in refusal["message"]
        assert shown(exchange(stream, request_frame(3, [2] * 6))) == undisturbed[3]


def test_a_stream_refuses_text_and_goes_on(server, team, run, undisturbed):
    with open_stream(server, run, team.token) as stream:
        assert exchange(stream, '{"seq": 3}')["code"] == "invalid_frame"
        assert shown(exchange(stream, request_frame(3, [2] * 6))) == undisturbed[3]


def test_a_run_starts_at_step_zero_and_nothing_else_charges_it(team):
    run = team.open()
    assert refused(run.post(1, 2), 409, "out_of_turn")["expected"] == 0
    refused(run.post(0, 2), 422, "invalid_actions")
    assert team.quota()["used"] == 0
    start = run.step(0)
    assert start["first"] == start["new_trial"] == [True] * 6
    assert team.quota()["used"] == 1


def test_the_last_step_can_be_repeated_but_not_followed(team):
    run = team.open()
    last = run.play(lambda observation: 1)
    assert last["saved_seq"] == last["seq"]
    assert run.view()["status"] == "finished"
    assert run.step(last["seq"], 1) == last
    refused(run.post(last["seq"] + 1, 1), 409, "task_finished")


def test_five_episodes_cut_at_three_steps_each_count_three(server):
    task = {"episodes": 5, "max_episode_steps": 3, "theta": {"start": "fixed"}}
    run = server.team(server.create(car_competition(task))).open()
    # Each episode but the first also takes a step to start, which pays nothing.
    assert run.play(push)["seq"] == 5 * 3 + 4
    assert run.view()["scores"] == {"car": [-15.0] * 6}


def test_a_forfeit_fails_that_lane_alone(server):
    run = server.team(server.create(car_competition({"theta": {"start": "fixed"}}))).open()
    run.step(0)
    reply = run.step(1, 1, forfeits=[4, 1, 4])
    assert reply["done"] == [False, True, False, False, True, False]
    run.play(lambda observation: 1, reply)
    assert run.view()["scores"] == {"car": [-120.0, None, -120.0, -120.0, None, -120.0]}
    assert run.view()["failures"] == {"car": {"1": "forfeited", "4": "forfeited"}}


def test_continuous_actions_are_clipped_but_nan_is_refused(server):
    task = {"domain": "helicopter", "theta": {}, "episodes": 1}
    slug = server.create(car_competition(task, validation={"lanes": 1}))
    wild, bounded = server.team(slug).open(), server.team(slug).open()
    for run in (wild, bounded):
        ok(run.post(0))
    nan = post_frame(wild, request_frame(1, [0, float("nan"), 0, 0], kind="f"))
    assert "NaN" in refused(nan, 422, "invalid_actions")["message"]
    assert shown(wild.step(1, [[1e300, -7, 0.5, 0]])) == shown(bounded.step(1, [[1, -1, 0.5, 0]]))


def test_no_message_can_earn_a_refund(team, run):
    # As one array of text, this would take terabytes.
    for _ in range(4):
        refused(run.post(3, ["x" * 10**6] + [0] * 10**6), 422, "invalid_actions")
    assert run.view()["status"] == "running"
    assert team.quota()["used"] == 1
