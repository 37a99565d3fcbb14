"""Nested observations, structured actions and shown info reach every agent by every route.

The workshop pays more than 1 for a step only if the agent saw all that it should, and no more.
"""

import io
import sys
from pathlib import Path

import numpy as np
import pytest

import blindtrial
from blindtrial._client.stepper import RemoteStepper
from blindtrial_envs.spaces import action_layout
from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_eval.protocol.action_log import pack_frames, read_frames, recorded_steps
from blindtrial_eval.protocol.frames import Request, encode_request
from blindtrial_server.worker.log_merge import merge_logs
from tests.support import workshop
from tests.support.frames import post_frame, read_reply, request_frame
from tests.support.hosting import write_files
from tests.support.jobs import ended, submit
from tests.support.server import car_competition, refused, serving

LANES = 2
TASK = {
    "domain": "gym:tests.support.workshop:Workshop-v0",
    "theta": None,
    "episodes": 2,
    "info": ["speed"],
}


def competition_of(task):
    return car_competition(task, methodology="open", validation={"lanes": LANES})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home"), allowed_modules=[workshop.__name__]) as host:
        yield host


@pytest.fixture(scope="module")
def contest(server):
    """The competition, its slug, and the scores that the workshop's own function gets."""
    competition = competition_of(TASK)
    slug = server.create(competition)
    expected = locally(workshop.function)(server, competition, slug, None)
    assert min(expected) > 4 and len(set(expected)) == LANES
    return competition, slug, expected


def locally(agent):
    def play(server, competition, slug, request):
        keys = {"secret": server.secret(slug), "stage": "validation"}
        return blindtrial.evaluate(competition, agent, **keys).scores["car"].tolist()

    return play


def remotely(agent, **options):
    def play(server, competition, slug, request):
        return server.team(slug).run(agent, **options).scores["car"].tolist()

    return play


def hosted(line):
    def play(server, competition, slug, request):
        request.getfixturevalue("hosting")
        files = {"workshop.py": Path(workshop.__file__).read_bytes(), "agent.toml": line}
        team = server.team(slug)
        upload = pack(write_files(request.getfixturevalue("tmp_path"), files))
        return ended(team, submit(team, upload))["scores"]["car"]

    return play


def as_json(server, competition, slug, request):
    run = server.team(slug).open()
    reply = run.step(0)
    assert [list(info) for info in reply["info"]] == [["action_mask"]] * LANES
    while not all(reply["done"]):
        seen = zip(reply["observations"], reply["info"], strict=True)
        actions = [workshop.right_action(own, {"action_mask": [1]} | info) for own, info in seen]
        reply = run.step(reply["seq"] + 1, actions)
    return run.view()["scores"]["car"]


def resumed(server, competition, slug, request):
    team, send, deaths = server.team(slug), RemoteStepper.send, [3]

    def send_or_die(stepper, actions, forfeits):
        if stepper.position.seq in deaths:
            deaths.clear()
            raise KeyboardInterrupt
        send(stepper, actions, forfeits)

    request.getfixturevalue("monkeypatch").setattr(RemoteStepper, "send", send_or_die)
    with pytest.raises(KeyboardInterrupt):
        team.run(workshop.Lane)
    return team.run(workshop.Lane, resume=True).scores["car"].tolist()


ROUTES = {
    "lane": locally(workshop.Lane),
    "batch": locally(workshop.Batch),
    "train": locally(workshop.train),
    "apart": locally(workshop.Sharer),
    "json": as_json,
    "posted frames": remotely(workshop.Batch, websocket=False),
    "stream": remotely(workshop.train),
    "resumed": resumed,
    "hosted lane": hosted('agent = "workshop.py:Lane"'),
    "hosted batch": hosted('agent = "workshop.py:Batch"'),
    "hosted program": hosted(f'command = ["{sys.executable}", "workshop.py"]'),
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_the_same_scores(server, contest, route, request):
    competition, slug, expected = contest
    assert ROUTES[route](server, competition, slug, request) == expected


@pytest.mark.parametrize("remote", [False, True])
def test_make_and_make_vec_show_the_same(server, contest, remote):
    competition, slug, _ = contest
    where = {"url": server.url, "token": server.team(slug).token} if remote else {}
    with blindtrial.make(slug if remote else competition, **where) as env:
        observation, info = env.reset(seed=0)
        assert env.step(workshop.function(observation, info))[1] > 1
    envs = blindtrial.make_vec(slug if remote else competition, num_envs=2, **where)
    observations, info = envs.reset(seed=0)
    for _ in range(2):
        assert observations in envs.observation_space
        observations, rewards, *_, info = envs.step(workshop.stacked_actions(observations, info, 2))
        assert (rewards > 1).all()
    envs.close()


def test_a_hosted_lane_that_ended_early_plays_valid_actions_in_the_merged_log(tmp_path):
    layout, logs = action_layout(workshop.ACTIONS), [tmp_path / "short", tmp_path / "long"]
    action = layout.check_action({"say": "néo", "move": 7, "hand": ([0.5], [0, 1])})
    for steps, log in enumerate(logs, 1):
        log.write_bytes(pack_frames(encode_request(Request(i + 1, action)) for i in range(steps)))
    merged = read_frames(io.BytesIO(b"".join(merge_logs(logs, layout, tmp_path))))
    played = [layout.check_actions(own, 2) for own, _ in recorded_steps(merged, layout, 2)]
    assert [layout.for_batch(own)["move"].tolist() for own in played] == [[7, 7], [5, 7]]


def test_an_invalid_action_is_refused_with_its_lane_and_leaf(server, contest):
    run = server.team(contest[1]).open("practice", lanes=2)
    run.step(0)
    good = {"say": "no", "move": 5, "hand": [[0], [0, 1]]}
    response = run.post(1, [good, good | {"hand": [[0], [0, 2]]}])
    refused(response, 422, "invalid_actions")
    assert response.json()["message"].startswith("Lane 1: action['hand'][1]: unknown action [0, 2]")


@pytest.mark.pinned
def test_version_1_plays_taxi_without_its_mask_and_cannot_begin_a_run_it_could_not_end(server):
    competition = competition_of({"domain": "gym:Taxi-v4", "theta": None})
    competition["tasks"] += competition_of(TASK | {"name": "shop"})["tasks"]
    team = server.team(server.create(competition))
    run = team.open("practice")
    shown = run.step(0)
    assert np.shape([info["action_mask"] for info in shown["info"]]) == (run.lanes, 6)
    flat = read_reply(post_frame(run, request_frame(0)).content, width=1)
    assert flat["observations"] == [[label] for label in shown["observations"]]

    quota = team.quota()
    for run in (team.open("practice", tasks=["shop"]), team.open("validation")):
        response = post_frame(run, request_frame(0))
        refused(response, 422, "invalid_frame")
        assert "spaces of task shop. Upgrade" in response.json()["message"]
    assert team.quota() == quota
