"""Who is to act and how much time has passed reach every form of agent, by every route."""

import struct

import numpy as np
import pytest

import blindtrial
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import read_competition
from tests.support.hosting import play_files
from tests.support.server import car_competition, ok

# Every form plays `choose`, whose actions depend on both, so equal scores mean equal timing.
AGENTS = """
def choose(observation, decider, elapsed):
    return (decider + round(10 * elapsed)) % 3 if observation[3] < 7 else 0

class Lane:
    def __init__(self, task, seed):
        pass
    def start(self, observation, *, decider, elapsed):
        return choose(observation, decider, elapsed)
    def step(self, reward, observation, elapsed, decider):
        return choose(observation, decider, elapsed)
    def end(self, reward, observation, terminated):
        pass
    def policy(self, observation, decider, elapsed):
        return choose(observation, decider, elapsed)

class Batch:
    def __init__(self, task, seeds):
        assert (task.seconds, task.deciders) == (40, 3)
    def act(self, step):
        return list(map(choose, step.observations, step.decider, step.elapsed))

def train(env, seed):
    env.set_policy(choose)
    while True:
        (observation, info), over = env.reset(), False
        while not over:
            action = choose(observation, info["decider"], info["elapsed"])
            observation, _, terminated, truncated, info = env.step(action)
            over = terminated or truncated
"""
PROGRAM = """#!/usr/bin/perl
$| = 1;
<STDIN>;
while (<STDIN>) {
    my @seen = split /,/, (/"observation": \\[(.*?)\\]/)[0];
    my ($decider, $elapsed) = /"decider": (\\d+), "elapsed": ([\\d.]+)/;
    print $seen[3] < 7 ? ($decider + int(10 * $elapsed + 0.5)) % 3 : 0, "\\n";
}
"""
FORMS = ["choose", "Lane", "Batch", "train"]
TASK = {"domain": "keepaway", "episodes": None, "max_episode_steps": None, "theta": None}
TASK |= {"seconds": 40, "score": "final", "probes": {"episodes": 3}}


def choose(observation, decider, elapsed):
    return (decider + round(10 * elapsed)) % 3 if observation[3] < 7 else 0


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    path = tmp_path_factory.mktemp("timed") / "agents.py"
    path.write_text(AGENTS)
    return path


@pytest.fixture(scope="module")
def contest(server):
    """Its slug, its test lanes, and their curves and scores when played on the bare engine."""
    competition = car_competition(TASK, methodology="open", test={"lanes": 3})
    slug = server.create(competition)
    draw = Draw(read_competition(competition), bytes.fromhex(server.secret(slug)), "test")
    lanes = draw.open(draw.competition.tasks[0], range(3))
    step = lanes.start()
    while lanes.playing:
        step = lanes.step(np.int32([*map(choose, step.observations, step.decider, step.elapsed)]))
    return slug, draw, lanes


def assert_same(result, lanes):
    np.testing.assert_array_equal(result.trial_scores["car"], lanes.trial_scores)
    np.testing.assert_array_equal(result.curves["car"].y, lanes.curves)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_told_locally_and_remotely(form, agents, contest, server):
    slug, draw, lanes = contest
    agent, keys = f"{agents}:{form}", {"stage": "test", "secret": draw.secret.hex()}
    assert_same(blindtrial.evaluate(draw.competition, agent, **keys), lanes)
    assert_same(server.team(slug).run(agent, "test", websocket=form != "Lane"), lanes)


@pytest.mark.parametrize("entry", [*(f'agent = "a.py:{x}"' for x in FORMS), 'command = ["a.pl"]'])
def test_every_form_is_told_in_the_sandbox(entry, contest, tmp_path):
    _, draw, lanes = contest
    hosted = play_files(tmp_path, {"a.py": AGENTS, "a.pl": PROGRAM, "agent.toml": entry}, draw)
    assert hosted.failure is None, hosted.error
    np.testing.assert_array_equal(hosted.outcome.trial_scores, lanes.trial_scores[:1])
    np.testing.assert_array_equal(hosted.outcome.curve.y, lanes.curves[:1])


def test_json_replies_tell(contest, server):
    slug, _, lanes = contest
    run = server.team(slug).open("test")
    reply = run.step(0)
    while not all(reply["done"]):
        actions = [*map(choose, reply["observations"], reply["decider"], reply["elapsed"])]
        reply = run.step(reply["seq"] + 1, actions)
    assert run.view()["scores"]["car"] == lanes.trial_scores[:, 0].tolist()


def step_zero(run):
    """As JSON, and as the bytes of a frame."""
    frame, binary = struct.pack("<BBHIQ", 1, 1, 0, 0, 0), "application/octet-stream"
    posted = run.http.post(f"{run.path}/steps", content=frame, headers={"Content-Type": binary})
    return run.step(0), posted.content


def test_timing_follows_the_flags_of_a_frame_and_only_in_a_timed_task(contest, server):
    reply, frame = step_zero(server.team(contest[0]).open("test"))
    ending = struct.unpack("<3B3i3d", frame[32 + 3 * (8 + 4 * 13) :])
    assert ending == (9, 9, 9, *reply["decider"], *reply["elapsed"])

    reply, frame = step_zero(server.team(server.create()).open("test"))
    assert len(frame) == 32 + 8 * (8 + 4 * 2 + 1)
    assert not {"decider", "elapsed"} & set(reply)


def test_an_agent_that_asks_for_neither_plays_on(contest, server):
    team = server.team(contest[0])
    assert (team.run(lambda observation: 0, "practice").scores["car"] > 2).all()
    [task] = ok(team.http.get(f"/competitions/{team.slug}"))["tasks"]
    assert (task["seconds"], task["episodes"], task["ticks_per_second"]) == (40, None, 10)


@pytest.mark.parametrize("remote", [False, True])
def test_gymnasium_environments_tell_in_info(remote, contest, server):
    slug, draw, _ = contest
    where = {"url": server.url, "token": server.team(slug).token} if remote else {}
    source = slug if remote else draw.competition
    with blindtrial.make(source, **where) as env:
        _, first = env.reset(seed=0)
        _, reward, _, _, info = env.step(1)
        assert first["elapsed"] + info["elapsed"] == pytest.approx(reward)
        assert info["decider"] in {0, 1, 2} - {first["decider"]}

    vector = blindtrial.make_vec(source, num_envs=3, **where)
    _, first = vector.reset(seed=0)
    _, rewards, _, _, info = vector.step([0, 1, 2])
    vector.close()
    assert first["elapsed"] + info["elapsed"] == pytest.approx(rewards)
    assert info["_decider"].all() and info["decider"].shape == (3,)
