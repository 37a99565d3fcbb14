"""The SDK against a real server: rehearsal, resuming, and what it says when things go wrong."""

import socket
import threading

import numpy as np
import pytest
from sqlalchemy import select

import blindtrial
from blindtrial._client import checkpoint
from blindtrial_eval.play.agents import lane_seeds
from blindtrial_server.contest.deadlines import Sweeper
from blindtrial_server.store.tables import RunRow, TeamRow
from tests.support.agents import Wobbly, push
from tests.support.proxy import Proxy
from tests.support.server import car_competition, ok


class Doomed(Wobbly):
    """Stands in for a process that dies: nothing in the SDK catches KeyboardInterrupt."""

    calls_left = None

    def step(self, reward, observation):
        if Doomed.calls_left is not None:
            Doomed.calls_left -= 1
            if Doomed.calls_left < 0:
                Doomed.calls_left = None
                raise KeyboardInterrupt
        return super().step(reward, observation)


class Unpicklable(Doomed):
    def __init__(self, task, seed):
        super().__init__(task, seed)
        self.lock = threading.Lock()


def die(team, agent, after, stage="test", **options):
    Doomed.calls_left = after
    with pytest.raises(KeyboardInterrupt):
        team.run(agent, stage, **options)


class BrokenConstructor(Wobbly):
    def __init__(self, task, seed):
        raise NameError("oops")


class BrokenEnd(Wobbly):
    def end(self, reward):
        pass


class WrongCount:
    def __init__(self, task, seeds):
        pass

    def act(self, step):
        return [1]


@pytest.mark.parametrize(
    "agent", [BrokenConstructor, BrokenEnd, WrongCount, lambda observation: 3, "no_such_module:X"]
)
def test_an_agent_that_fails_its_rehearsal_costs_nothing(server, agent):
    team = server.team(server.create())
    with pytest.raises(blindtrial.AgentError):
        team.run(agent, "test")
    assert team.quota("test")["left"] == 1
    assert not np.isnan(team.run(push, "test").scores["car"]).any()


def test_the_rehearsal_leaves_the_global_generators_as_they_were(server):
    competition = car_competition({"max_episode_steps": 200})
    team = server.team(server.create(competition))

    def dither(observation):
        return np.random.randint(3) if np.random.random() < 0.3 else push(observation)

    np.random.seed(0)
    remote = team.run(dither, "test")
    np.random.seed(0)
    local = blindtrial.evaluate(competition, dither, stage="test", secret=server.secret(team.slug))
    assert remote.scores["car"].tolist() == local.scores["car"].tolist()


def test_one_lanes_exception_forfeits_that_lane_of_a_remote_run(server):
    class Fragile(Wobbly):
        steps = 0

        def __init__(self, task, seed):
            super().__init__(task, seed)
            self.fragile = seed == seeds[2]

        def step(self, reward, observation):
            self.steps += 1
            assert not (self.fragile and self.steps == 20)
            return super().step(reward, observation)

    seeds = lane_seeds(0, range(6))
    team = server.team(server.create(car_competition({"theta": {"start": "fixed"}})))
    result = team.run(Fragile)
    assert np.flatnonzero(np.isnan(result.scores["car"])).tolist() == [2]
    assert result.failures == {"car": {2: "forfeited"}}
    assert ok(team.http.get(f"/runs/{result.run_id}"))["status"] == "finished"


@pytest.mark.parametrize("agent", [Doomed, Unpicklable])
@pytest.mark.parametrize("pickle_seconds", [0, 100])
def test_a_run_whose_client_died_resumes_with_the_same_scores(
    server, monkeypatch, agent, pickle_seconds
):
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN", pickle_seconds)
    monkeypatch.setattr("blindtrial_eval.play.loop._WATCH_SECONDS", 0.005)
    competition = car_competition({"episodes": 4})
    competition["tasks"].append({**competition["tasks"][0], "name": "short", "episodes": 1})
    slug = server.create(competition)
    team, expected = server.team(slug), server.team(slug).run(Wobbly, "test", seed=2)

    die(team, agent, 300, seed=2)
    with pytest.raises(blindtrial.RefusedError, match="--resume"):
        team.run(agent, "test", seed=2)
    with pytest.raises(blindtrial.InputError, match="with seed 2"):
        team.run(agent, "test", seed=3, resume=True)
    die(team, agent, 700, seed=2, resume=True)
    result = team.run(agent, "test", seed=2, resume=True)
    for task in ("car", "short"):
        assert result.scores[task].tolist() == expected.scores[task].tolist()
    assert team.quota("test")["used"] == 1


def test_a_checkpoint_torn_by_the_death_still_resumes(server, tmp_path, monkeypatch):
    monkeypatch.setenv("BLINDTRIAL_CHECKPOINTS", str(tmp_path))
    slug = server.create()
    team = server.team(slug)
    die(team, Doomed, 100)
    (file,) = tmp_path.glob("*.steps")
    file.write_bytes(file.read_bytes() + file.read_bytes()[:30])  # an entry that was cut short
    result = team.run(Doomed, "test", resume=True)
    assert (
        result.scores["car"].tolist()
        == server.team(slug).run(Wobbly, "test").scores["car"].tolist()
    )
    assert not list(tmp_path.glob("*.checkpoint"))


def test_an_agent_that_cannot_repeat_itself_resumes_all_the_same(server, caplog):
    class Fickle(Doomed):
        def __init__(self, task, seed):
            super().__init__(task, seed + shift)

    team, shift = server.team(server.create()), 0
    die(team, Fickle, 200)
    shift = 1
    assert not np.isnan(team.run(Fickle, "test", resume=True).scores["car"]).any()
    assert "does not repeat its actions" in caplog.text


def test_an_unseeded_agent_repeats_itself_when_it_resumes(server, caplog):
    class Unseeded(Doomed):
        def __init__(self, task, seed):
            super().__init__(task, None)

    team = server.team(server.create())
    die(team, Unseeded, 200)
    assert team.run(Unseeded, "test", resume=True).failures == {"car": {}}
    assert not caplog.records


@pytest.mark.parametrize("kept_bytes", [0, 3000])
def test_a_run_whose_steps_outgrow_their_room_still_resumes(server, monkeypatch, kept_bytes):
    slug = server.create()
    expected = server.team(slug).run(Wobbly, "test").scores["car"].tolist()
    monkeypatch.setattr("blindtrial._client.runner.history_bytes", lambda *_: kept_bytes)
    monkeypatch.setattr("blindtrial_eval.play.loop._WATCH_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_MOST_LOGGED_BYTES", 4000)
    die(team := server.team(slug), Doomed, 300)
    die(team, Doomed, 100, resume=True)
    assert team.run(Doomed, "test", resume=True).scores["car"].tolist() == expected


def test_resuming_with_no_checkpoint_starts_nothing(server):
    team = server.team(server.create())
    with pytest.raises(blindtrial.InputError, match="no checkpoint"):
        team.run(push, "test", resume=True)
    assert team.quota("test")["used"] == 0


def test_a_run_goes_on_where_no_checkpoint_can_be_written(server, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BLINDTRIAL_CHECKPOINTS", str(tmp_path / "file" / "folder"))
    assert not np.isnan(server.team(server.create()).run(push).scores["car"]).any()
    assert "cannot be resumed" in caplog.text


def test_an_interrupted_practice_run_is_not_left_open(server):
    team = server.team(server.create())
    Doomed.calls_left = 10
    with pytest.raises(KeyboardInterrupt):
        team.run(Doomed, "practice")
    with server.session() as session:
        runs = session.scalars(select(RunRow).join(TeamRow).filter_by(name=team.name))
        assert [run.reason for run in runs] == ["abandoned"]


def test_a_spent_quota_is_reported_at_once_with_its_reset(server):
    team = server.team(server.create(car_competition(validation={"lanes": 2, "runs_per_day": 1})))
    team.run(push)
    with pytest.raises(blindtrial.RefusedError, match=r"resets at .* 00:00:00 UTC") as refusal:
        team.run(push)
    assert refusal.value.code == "quota_spent"


def test_a_server_that_is_not_there_is_reported_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{unused.getsockname()[1]}"
        with (
            blindtrial.Client(url) as client,
            pytest.raises(blindtrial.UnreachableError, match=url),
        ):
            client.competition("car")


def test_the_address_and_token_come_from_the_environment(server, monkeypatch):
    team = server.team(server.create())
    monkeypatch.setenv("BLINDTRIAL_URL", f"{server.url}/competitions/{team.slug}/")
    monkeypatch.setenv("BLINDTRIAL_TOKEN", f" {team.token}\n")
    with blindtrial.Client() as client:
        assert client.competition(team.slug)["team"] == team.name
        for slug in ("..", "a b?c#d", ""):
            with pytest.raises(blindtrial.BlindtrialError):
                client.leaderboard(slug)


def test_a_second_client_started_by_mistake_harms_nothing(server):
    slug = server.create()
    team, refusals = server.team(slug), []

    class Doubled(Wobbly):
        def __init__(self, task, seed):
            super().__init__(task, seed)
            if not refusals:
                refusals.append(None)
                with pytest.raises(blindtrial.RefusedError, match="Another program"):
                    team.run(push, "test")

    expected = server.team(slug).run(Wobbly, "test").scores["car"].tolist()
    assert team.run(Doubled, "test").scores["car"].tolist() == expected


def test_resuming_with_other_parameters_is_refused(server):
    class Tuned(Doomed):
        def __init__(self, task, seed, alpha=0.1):
            super().__init__(task, seed)

    team = server.team(server.create())
    die(team, Tuned, 100, params={"alpha": 0.5})
    with pytest.raises(blindtrial.InputError, match=r'"alpha": 0\.5'):
        team.run(Tuned, "test", resume=True)
    team.run(Tuned, "test", resume=True, params={"alpha": 0.5})


def test_catching_up_may_take_longer_than_the_idle_limit(server, clock, monkeypatch):
    monkeypatch.setattr(checkpoint, "_PRESENCE_SECONDS", 0)
    monkeypatch.setattr("blindtrial_server.remote.live_task.SAVE_SECONDS", 0)
    team = server.team(
        server.create(car_competition({"theta": {"start": "fixed"}}, validation={"lanes": 1}))
    )
    ponders = False

    class Slow(Unpicklable):
        def step(self, reward, observation):
            if ponders:
                clock.advance(minutes=20)
                Sweeper(server.context.database).sweep()
            return super().step(reward, observation)

    die(team, Slow, 30, "validation")
    ponders = True
    assert team.run(Slow, "validation", resume=True).failures == {"car": {}}


def test_the_rehearsal_leaves_a_functions_own_state_alone(server):
    competition = car_competition({"max_episode_steps": 200})
    team = server.team(server.create(competition))
    source = """
import numpy as np
rng, calls = np.random.default_rng(0), 0
def noisy():
    global calls
    calls += 1
    return calls % 7 == 0 or rng.random() < 0.2
def policy(observation):
    return 1 if noisy() else 2 * (observation[1] >= 0)
"""
    remote, local = {}, {}
    exec(source, remote)
    exec(source, local)
    keys = {"stage": "test", "secret": server.secret(team.slug)}
    expected = blindtrial.evaluate(competition, local["policy"], **keys).scores["car"]
    assert team.run(remote["policy"], "test").scores["car"].tolist() == expected.tolist()
    assert remote["calls"] == local["calls"]


def test_a_resume_waits_for_a_server_that_is_still_coming_back(server):
    team = server.team(server.create())
    die(team, Doomed, 100)
    with Proxy(int(server.url.rpartition(":")[2])) as proxy:
        proxy.swallow_next_answer = True
        assert team.run(Doomed, "test", resume=True, url=proxy.url).failures == {"car": {}}
