"""Local lanes gain nothing by sharing. Agents that keep their state give the expected scores."""

import itertools
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import blindtrial
from blindtrial.agents import Sarsa
from blindtrial_eval.play.agents import as_agent, lane_seeds
from blindtrial_eval.play.apart import leftovers, twins
from tests.support import sharers
from tests.support.cars import car, pump, save
from tests.support.server import wait_until
from tests.support.sharers import FORMS, Counting, Late, LateAlone, choose, competition

APART = "a process of its own"


def scores(agent, file=None, **options):
    return sharers.scores(blindtrial.evaluate(file or competition(), agent, **options))


@pytest.fixture(autouse=True)
def _brief_twins_are_waited_for(monkeypatch):
    monkeypatch.setattr(twins, "_BRIEF_PATIENCE", 600)


@pytest.fixture
def lasting_twins_only(monkeypatch):
    """As in a long run, which outlives the brief twins."""
    monkeypatch.setattr(twins, "_BRIEF_CPU_SECONDS", 1e-5)


@pytest.mark.parametrize("agent", FORMS)
def test_lanes_gain_nothing_by_sharing_nor_from_an_earlier_run(agent, caplog):
    expected = scores(Counting)["car"]
    assert expected != scores(pump)["car"]
    assert APART not in caplog.text
    for lanes in (1, 1, 5):
        assert scores(agent, lanes=lanes)["car"] == expected[:lanes]
    assert APART in caplog.text


def test_an_earlier_run_is_remembered_through_many_others(monkeypatch):
    monkeypatch.setattr(leftovers, "_RUNS_REMEMBERED", 1)
    scores(sharers.ByClass, lanes=1)
    expected = [scores(Counting, lanes=1) for _ in range(3)]
    assert scores(sharers.ByClass, lanes=1) == expected[0]


def test_a_run_that_overlaps_another_leaves_nothing_for_the_next():
    """As in two threads: both are caught, and the later one is the last to start again."""
    agent, expected = as_agent(sharers.by_closure()), scores(Counting, lanes=1)
    first = leftovers.Leftovers(agent)
    for _ in range(50):
        agent.make([0, 0])
    second = leftovers.Leftovers(agent)
    for run in (first, second):
        run.discard_run()
        run.record()
    assert scores(agent.make, lanes=1) == expected


def test_tasks_of_one_lane_each_share_nothing():
    file = competition(tasks=2, lanes=1)
    assert scores(sharers.by_closure(), file) == scores(Counting, file)


def test_a_helper_modules_globals_are_not_shared(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", sys.path.copy())
    (tmp_path / "tally_of_calls.py").write_text("calls = []")
    (tmp_path / "agent.py").write_text(
        "import tally_of_calls\nfrom tests.support.sharers import choose\n"
        "def act(observation):\n"
        "    tally_of_calls.calls.append(1)\n"
        "    return choose(observation, len(tally_of_calls.calls))\n"
    )
    for lanes in (1, 3):
        assert scores(f"{tmp_path}/agent.py:act", lanes=lanes) == scores(Counting, lanes=lanes)


def test_state_that_cannot_be_looked_into_is_not_shared():
    calls = itertools.count(1)
    assert scores(lambda observation: choose(observation, next(calls))) == scores(Counting)


def test_what_the_user_changes_between_runs_stays():
    calls = [0]

    def policy(observation):
        calls[0] += 1
        return choose(observation, calls[0])

    scores(policy, lanes=1)
    calls[0] = 20

    def ahead(observation, own=[20]):  # noqa: B006
        own[0] += 1
        return choose(observation, own[0])

    assert scores(policy)["car"][:1] == scores(ahead, lanes=1)["car"]


def test_sharing_that_matters_late_gives_the_solitary_scores(lasting_twins_only):
    assert scores(Late, lanes=40) == scores(LateAlone, lanes=40)


def test_sharing_by_a_single_lane_is_found():
    class Spy(Counting):
        total = 0

        def count(self):
            Spy.total += 1
            return Spy.total if self.seed == lane_seeds(0, [7])[0] else super().count()

    assert scores(Spy, lanes=12) == scores(Counting, lanes=12)


def test_the_lane_that_outlasts_all_twins_is_checked(lasting_twins_only):
    slow = lane_seeds(0, [0])[0]

    class Patient(Counting):
        def count(self):
            return super().count() - 400 * (self.seed == slow)

    class Heir(Patient):
        arrived = 0

        def count(self):
            return super().count() + 1000 * (self.calls > 300 and Heir.arrived)

        def end(self, reward, observation, terminated):
            Heir.arrived += 1

    file = car(episodes=1, max_episode_steps=700, theta=sharers.THETA)
    assert scores(Heir, file) == scores(Patient, file)


def test_the_global_generators_start_from_each_lanes_seed():
    class Seeded(Counting):
        def __init__(self, task, seed):
            self.python, self.numpy = random.Random(seed), np.random.RandomState(seed)

        def count(self):
            return 200 * self.python.random() * self.numpy.rand()

    def policy(observation):
        return choose(observation, 200 * random.random() * np.random.rand())

    for lanes in (1, 5):
        assert scores(policy, lanes=lanes) == scores(Seeded, lanes=lanes)


def test_an_agent_that_shares_nothing_keeps_its_side_effects(tmp_path, capfd, caplog):
    logged = []
    with (tmp_path / "opened").open("w", buffering=1) as opened:

        class Talker(Counting):
            def end(self, reward, observation, terminated):
                logged.append(self.seed)
                print(self.seed)
                os.write(2, b"ended\n")
                opened.write("ended\n")
                (folder := tmp_path / str(self.seed)).mkdir()
                (folder / "draft").write_text("model")
                (folder / "draft").replace(folder / "model")
                assert (folder / "model").read_text() == "model"
                with (tmp_path / "appended").open("a") as file:
                    file.write("ended\n")

        for _ in range(2):
            assert scores(Talker, seed=len(logged)) == scores(Counting, seed=len(logged) - 5)
    assert sorted(logged) == sorted(lane_seeds(0, range(5)) + lane_seeds(5, range(5)))
    printed = capfd.readouterr()
    assert printed.out.split() == list(map(str, logged))
    files = [(tmp_path / name).read_text() for name in ("opened", "appended")]
    assert [printed.err, *files] == ["ended\n" * 10] * 3
    assert not caplog.records


def test_unseeded_generators_and_rounding_are_not_taken_for_sharing(caplog):
    class Unseeded(Counting):
        def __init__(self, task, seed):
            self.python, self.numpy = random.Random(), np.random.default_rng()

        def count(self):
            return 200 * self.python.random() * self.numpy.random()

    class Rounding:
        def __init__(self, task, seeds):
            pass

        def act(self, step):
            return step.observations[:, :1] * (1 + 1e-7 * len(step.flags))

    assert scores(Unseeded) != scores(Unseeded)
    scores(Rounding, car(domain="gym:Pendulum-v1", episodes=1, max_episode_steps=20))
    assert not caplog.records


def test_lanes_that_are_apart_print_and_fail_one_by_one(capsys, caplog):
    class Fragile(sharers.ByClass):
        def end(self, reward, observation, terminated):
            print("arrived")

        def step(self, reward, observation):
            assert self.seed != lane_seeds(0, [33])[0] or sharers.ByClass.total != 50, "too far"
            return super().step(reward, observation)

    result = blindtrial.evaluate(competition(), Fragile, lanes=34)
    assert result.failures == {"car": {33: "forfeited"}}
    assert "lane 33, step 50: AssertionError: too far" in caplog.text
    assert "sharers.ByClass.total != 50" in caplog.text
    assert capsys.readouterr().out.count("arrived") >= 33


def test_a_subclass_of_a_compiled_agent_stays_fused_and_is_checked(monkeypatch, caplog):
    class Bold(Sarsa):
        def __init__(self, task, seeds):
            super().__init__(task, seeds, alpha=0.2 if len(seeds) == 1 or honest else 0.05)

    file, honest = car(episodes=20, max_episode_steps=1000), True
    expected = scores("sarsa", file, params={"alpha": 0.2})
    with monkeypatch.context() as patch:
        patch.delattr("blindtrial_eval.baselines.compiled._batch_loop")  # which stepping needs
        assert scores(Bold, file) == expected
    assert not caplog.records
    honest = False
    assert scores(Bold, file) == expected
    assert APART in caplog.text


def test_without_fork_new_interpreters_keep_lanes_apart(monkeypatch):
    monkeypatch.delattr(os, "fork")
    assert scores(sharers.by_closure(), lanes=2) == scores(Counting, lanes=2)
    lock = threading.Lock()
    with pytest.raises(blindtrial.AgentError, match=r"cannot be copied.*file\.py:Name"):
        scores(lambda observation: lock.locked())


def test_an_agent_whose_threads_a_fork_lacks_is_still_checked(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("sys.path", sys.path.copy())
    monkeypatch.setattr(twins, "STUCK_SECONDS", 0)
    (tmp_path / "threaded.py").write_text(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "pool = ThreadPoolExecutor(1)\npool.submit(int).result()\n"
        "act = lambda seen: pool.submit(lambda: 2 if seen[1] >= 0 else 0).result()\n"
    )
    assert scores(f"{tmp_path}/threaded.py:act", lanes=2) == scores(pump, lanes=2)
    assert not caplog.records


def test_runs_in_several_threads_fork_one_at_a_time(monkeypatch):
    fork, alone, expected = os.fork, threading.Lock(), scores(pump)

    def slow_fork():
        assert alone.acquire(blocking=False), "another thread is forking"
        try:
            time.sleep(0.05)  # as the hooks of a library may
            return fork()
        finally:
            alone.release()

    monkeypatch.setattr(os, "fork", slow_fork)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(scores, [pump] * 3)) == [expected] * 3


def test_no_process_outlives_a_run_or_its_killed_caller(tmp_path):
    before = psutil.Process().children(recursive=True)
    scores(sharers.by_closure())
    assert set(psutil.Process().children(recursive=True)) <= set(before)

    script = (
        "import blindtrial, sys\n"
        "def stuck(observation):\n"
        "    print(flush=True)\n"
        "    while True: pass\n"
        "blindtrial.evaluate(sys.argv[1], stuck)\n"
    )
    words = [sys.executable, "-c", script, save(competition(), tmp_path / "car.toml")]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as caller:
        try:
            caller.stdout.readline()
            process = psutil.Process(caller.pid)
            wait_until(lambda: len(process.children(recursive=True)) > 1)
            started = process.children(recursive=True)
        finally:
            caller.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(_lives, started)))


def _lives(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_workers_follow_the_same_rule():
    for name in ("train", "patient"):
        assert scores(f"tests.support.sharers:{name}", workers=2) == scores(Counting)


@pytest.mark.parametrize("threads", [0, 3])
def test_tuning_follows_the_same_rule(threads):
    def tune(agent, **options):
        search = {"wait": [40, 0, 20]}
        tuned = blindtrial.tune(competition(), agent, search, lanes=3, holdout=3, **options)
        return tuned["candidates"], tuned["tasks"]

    with ThreadPoolExecutor(3) as pool:
        options = {"executor": pool} if threads else {"workers": 1}
        assert tune(sharers.patient, **options) == tune(sharers.Waiting, executor=pool)


@pytest.mark.parametrize("error", [MemoryError(), OSError(28, "No space left on device")])
def test_a_shortage_stops_every_form_of_agent(error):
    def policy(observation):
        raise error

    def train(env, seed):
        policy(env.reset())

    for agent in (policy, train):
        with pytest.raises(blindtrial.AgentError, match="stopped at task car, step 0"):
            scores(agent)
