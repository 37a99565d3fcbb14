"""`step_ms` and `bank_seconds`, in the real sandbox. Agents spend by their own CPU clocks."""

import re

import pytest

import blindtrial
from blindtrial_envs.errors import SpecError
from blindtrial_eval.isolation.action_timer import ActionTimer
from blindtrial_eval.isolation.errors import AgentFailed
from blindtrial_eval.spec.commitment import commitment
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import parse_competition
from tests.support.hosting import never_fork, play_files
from tests.support.lanes import structure

HOSTED = {"validation": {"play": "hosted"}, "test": {"play": "hosted"}}

SPEND = """
import os, sys, threading, time

def spend(ms):
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        pass

def in_a_thread(ms):
    (thread := threading.Thread(target=spend, args=(ms,))).start()
    thread.join()

def in_a_child(ms):
    os.waitpid(os.fork() or spend(ms) or os._exit(0), 0)

def in_a_lasting_child(ms):
    done, tell = os.pipe()
    os.fork() or spend(ms) or (os.write(tell, b"!"), time.sleep(60))
    os.read(done, 1)

def asleep(ms):
    time.sleep(ms / 1000)

def act(time_left):
    print(time_left, file=sys.stderr)
    HOW(COSTS.pop(0) if COSTS else 0)
    return 1
"""
# Each takes far longer to start, and to end an episode, than an action may.
FORMS = {
    "lane": """
class Agent:
    def __init__(self, task, seed):
        asleep(20), spend(60)
    def start(self, observation, time_left):
        return act(time_left)
    def step(self, reward, observation, time_left):
        return act(time_left)
    def end(self, reward, observation, terminated):
        spend(60)
""",
    "batch": """
class Agent:
    def __init__(self, task, seeds):
        spend(60)
    def act(self, step):
        return [spend(60) or 0 if step.truncated[0] else act(step.time_left.item())]
""",
    "train": """
def Agent(env, seed):
    while True:
        spend(60)
        (_, info), over = env.reset(), False
        while not over:
            _, _, _, over, info = env.step(act(info["time_left"]))
""",
    "program": """
import json
input(), asleep(20), spend(60)
for step in map(json.loads, sys.stdin):
    print(spend(60) if step["truncated"] else act(step["time_left"]), flush=True)
""",
}


def limited(**hosted):
    return structure(top={"hosted": hosted, **HOSTED}, name="car", max_episode_steps=3)


def played(tmp_path, costs, form="lane", how="spend", **hosted):
    code = f"{SPEND}\nHOW, COSTS = {how}, {costs}\n{FORMS[form]}"
    named = 'command = ["python", "agent.py"]' if form == "program" else 'agent = "agent.py:Agent"'
    draw = Draw(parse_competition(limited(**hosted)), bytes(32), "validation")
    return play_files(tmp_path, {"agent.py": code, "agent.toml": named}, draw)


@pytest.mark.parametrize("form", [*FORMS, "cold"])
def test_overruns_come_out_of_each_episodes_bank_and_the_agent_is_told(tmp_path, monkeypatch, form):
    if form == "cold":
        never_fork(monkeypatch)
    costs = [5, 50, 5, 5, 50, 50]
    result = played(tmp_path, costs, form.replace("cold", "lane"), step_ms=20, bank_seconds=0.05)
    told = list(map(float, result.output.split()))
    assert told == pytest.approx([0.07, 0.07, 0.04] * 2, abs=0.006)
    assert result.failure == "bank_limit"
    assert re.match(
        r"At step 6 the agent used .* step_ms = 20 .* bank_seconds = 0.05", result.error
    )


@pytest.mark.parametrize(
    ("form", "how", "costs"),
    [
        ("lane", "spend", [10**6]),
        ("program", "spend", [10**6]),
        ("lane", "in_a_thread", [0, 40]),
        ("lane", "in_a_child", [0, 80]),
        ("program", "in_a_lasting_child", [0, 0, 40]),
    ],
)
def test_a_slow_action_fails_wherever_it_computes(tmp_path, form, how, costs):
    result = played(tmp_path, costs, form, how, step_ms=20)
    assert result.failure == "step_limit"
    assert re.match(rf"At step {len(costs) - 1} the agent used .* and step_ms is 20", result.error)


def test_waiting_costs_nothing(tmp_path):
    result = played(tmp_path, [50, 50], how="asleep", step_ms=10)
    assert (result.failure, result.outcome.trial_scores.item()) == (None, -6)


def test_work_after_an_answer_counts_towards_that_action():
    readings = iter([1.0, 1.004, 1.011])
    timer = ActionTimer(lambda: next(readings), 10, None)
    timer.hand_over(7)
    timer.check()
    with pytest.raises(AgentFailed, match=r"At step 7 the agent used 11\.0 ms"):
        timer.hand_over(8)


def test_at_home_an_agent_is_told_its_full_time():
    told = set()

    class Batch:
        def __init__(self, task, seeds):
            told.add((task.step_ms, task.bank_seconds))

        def act(self, step):
            told.add(step.time_left.item())
            return [1]

    for agent in (Batch, lambda observation, time_left: int(time_left == 2.5)):
        result = blindtrial.evaluate(limited(step_ms=500, bank_seconds=2), agent, lanes=1)
        assert not result.failures["car"]
    assert told == {(500, 2), 2.5}


def test_the_limits_need_hosted_play_and_are_committed_to():
    with pytest.raises(SpecError, match=r'test\.play: must be "hosted": step_ms'):
        parse_competition(limited(step_ms=20) | {"test": {}})
    limits = {}, {"step_ms": 20}, {"step_ms": 21}, {"bank_seconds": 20}
    assert len({commitment(parse_competition(limited(**own)), bytes(32)) for own in limits}) == 4
