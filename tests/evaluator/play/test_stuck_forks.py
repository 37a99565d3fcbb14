import os
import signal

import blindtrial
from tests.support.agents import coast
from tests.support.cars import car


def test_a_fork_that_never_wakes_gives_way_to_new_interpreters(monkeypatch):
    source, fork, stuck = (
        car(episodes=1, max_episode_steps=5, theta={"start": "fixed"}),
        os.fork,
        [],
    )

    def fork_and_hang():
        if (pid := fork()) == 0:
            signal.pause()
        stuck.append(pid)
        return pid

    monkeypatch.setattr(os, "fork", fork_and_hang)
    monkeypatch.setattr("blindtrial_eval.play.apart.template._WAKING_SECONDS", 0.05)
    assert blindtrial.evaluate(source, coast, lanes=3).scores["car"].tolist() == [-5] * 3
    assert stuck
