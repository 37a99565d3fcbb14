"""`fetch`, `make` and `train` agents against a real server."""

import asyncio
import gc
import json
import time
import tomllib
from contextlib import closing

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sqlalchemy import func, select

import blindtrial
from blindtrial_server.store.tables import RunRow, TeamRow
from tests.support import commands
from tests.support.cars import pump
from tests.support.gym_checks import SHIFTED, check_endless, check_vector_against_singles
from tests.support.server import car_competition


def join(server, **sections):
    """A team in a new competition, and the arguments with which `make` reaches it."""
    team = server.team(server.create(car_competition(**sections)))
    return team, {"url": server.url, "token": team.token}


def open_runs(server, team):
    query = select(func.count(RunRow.id)).filter_by(ended_at=None).join(TeamRow)
    with server.session() as session:
        return session.scalar(query.where(TeamRow.name == team.name))


def test_three_commands_lead_from_an_address_to_a_tuned_and_scored_agent(server, tmp_path):
    team, _ = join(server)
    (tmp_path / "a.py").write_text("def pump(o, push): return push if o[1] >= 0 else 2 - push")
    options = {"cwd": tmp_path, "env": server.env(team.token)}
    assert "tuning set of 3" in commands.blindtrial("fetch", team.slug, **options).stdout
    [task] = tomllib.loads((tmp_path / f"{team.slug}.toml").read_text())["tasks"]
    assert len(task["table"]) == 3 and "theta" not in task

    search = "--grid", "push=1,2", "--lanes", 20, "--workers", 1
    commands.blindtrial("tune", f"{team.slug}.toml", "a.py:pump", *search, **options)
    playing = "a.py:pump", "--params", "params.toml", "--stage", "validation", "--json"
    scored = json.loads(commands.blindtrial("run", team.slug, *playing, **options).stdout)
    assert scored["scores"]["car"] == team.run(pump).scores["car"].tolist()


def test_fetch_replaces_its_own_file_but_nobody_elses(server, tmp_path):
    team, _ = join(server, methodology="open", description='Two lines,\n"quoted".')
    out, options = tmp_path / "mine.toml", {"env": server.env(team.token)}
    for _ in range(2):
        commands.blindtrial("fetch", team.slug, "--out", out, **options)
    fetched = out.read_text()
    assert len(blindtrial.evaluate(out, pump).scores["car"]) == 6
    out.write_text(fetched + "# a note")
    done = commands.blindtrial("fetch", team.slug, "--out", out, status=1, **options)
    assert "--force" in done.stderr and out.read_text().endswith("# a note")
    commands.blindtrial("fetch", team.slug, "--out", out, "--force", **options)
    assert out.read_text() == fetched


@pytest.mark.parametrize("methodology", ["secret", "open", "meta"])
def test_a_practice_env_passes_the_checker_and_keeps_its_theta(server, methodology):
    trials = {"trials_per_lane": 2, "probes": None} if methodology == "meta" else {}
    team, where = join(server, methodology=methodology, task=SHIFTED["tasks"][0] | trials)
    with closing(blindtrial.make(team.slug, lane=2, **where)) as env:
        check_env(env)
        assert team.token not in repr(env.spec)
    check_endless(blindtrial.make(team.slug, lane=2, **where), methodology == "secret")
    assert open_runs(server, team) == 0


def test_a_lane_has_the_same_theta_on_the_server_and_in_the_fetched_file(server):
    team, where = join(server, tasks=SHIFTED["tasks"])
    file = team.http.get(f"/competitions/{team.slug}").json()["file"]
    with closing(blindtrial.make_vec(team.slug, num_envs=3, lane=0, **where)) as remote:
        local = blindtrial.make_vec(file, num_envs=3, lane=0)
        assert remote.observation_space == local.observation_space
        np.testing.assert_allclose(remote.reset()[0][:, 1], local.reset()[0][:, 1], atol=0.15)


def test_a_practice_vector_env_outlasts_each_lanes_budget(server):
    [task] = SHIFTED["tasks"]
    team, where = join(server, tasks=[task | {"max_episode_steps": 25, "episodes": 1}])
    check_vector_against_singles(team.slug, **where)
    assert open_runs(server, team) == 0


def test_a_reset_recovers_from_a_run_that_the_server_has_ended(server):
    team, where = join(server, methodology="open")
    with closing(blindtrial.make(team.slug, lane=0, **where)) as env:
        first, _ = env.reset()
        with server.session() as session:
            run_id = session.scalar(select(RunRow.id).join(TeamRow).filter_by(name=team.name))
        team.http.post(f"/runs/{run_id}/abandon").raise_for_status()
        time.sleep(1.5)  # a practice run's lanes learn of it at their next save
        np.testing.assert_array_equal(env.reset()[0], first)
        assert env.step(0)[1] == -1


def test_an_env_that_is_never_closed_still_gives_up_its_run(server):
    team, where = join(server)
    env = blindtrial.make(team.slug, **where)
    env.reset()
    assert open_runs(server, team) == 1
    del env
    gc.collect()
    assert open_runs(server, team) == 0


def test_train_plays_a_scored_stage_as_it_does_locally(server):
    def train(env, seed):
        observation, _ = env.reset()
        for _ in range(30):
            action = pump(observation) if np.random.rand() < 0.7 else env.action_space.sample()
            observation, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                observation, _ = env.reset()
        return pump

    file = car_competition({"probes": {"episodes": 2}})
    team = server.team(server.create(file))
    local = blindtrial.evaluate(file, train, stage="validation", secret=server.secret(team.slug))
    assert team.run(train).scores["car"].tolist() == local.scores["car"].tolist()


def test_the_sdk_works_inside_a_running_event_loop_as_in_a_notebook(server):
    team, where = join(server)

    async def cell():
        with closing(blindtrial.make(team.slug, **where)) as env:
            env.reset()
            return team.run(pump).scores["car"].tolist(), env.step(0)[1]

    assert asyncio.run(cell()) == (team.run(pump).scores["car"].tolist(), -1.0)
