"""Kills a real server and real clients, and cuts their connections, in the middle of test runs."""

import json
import os
import random
import subprocess
from collections import Counter

from sqlalchemy import select

import blindtrial
from blindtrial_server.store.tables import RunRow, TeamRow
from tests.support.agents import Wobbly
from tests.support.commands import BIN
from tests.support.proxy import Proxy
from tests.support.server import ServerProcess, car_competition, ok, wait_until
from tests.support.shared import ROOT

FAULTS = ("kill the server", "cut the connections", "lose a reply", "kill a client")


class Competitor:
    """A `blindtrial run` process, which is started again with --resume if it is killed."""

    def __init__(self, team, url, folder, seed):
        self.team, self.seed = team, seed
        self._output = folder / f"{seed}.json"
        self._arguments = [BIN / "blindtrial", "run", team.slug, "tests.support.agents:Wobbly"]
        self._arguments += ["--stage", "test", "--seed", str(seed), "--json"]
        self._env = {**os.environ, **team.host.env(team.token), "BLINDTRIAL_URL": url}
        self._env["PYTHONPATH"] = os.pathsep.join([str(ROOT), os.getenv("PYTHONPATH", "")])
        self._checkpoints = folder / f"checkpoints-{seed}"
        self._env["BLINDTRIAL_CHECKPOINTS"] = str(self._checkpoints)
        self.prints_result = True
        self.start()

    def start(self, *flags):
        with self._output.open("w") as output, self._output.with_suffix(".err").open("w") as errors:
            command = [*self._arguments, *flags]
            self.process = subprocess.Popen(
                command, cwd=self._output.parent, env=self._env, stdout=output, stderr=errors
            )

    def stop(self):
        self.process.kill()
        self.process.wait()

    def kill_and_resume(self):
        self.stop()
        # It may have been killed at the very end, when there is nothing left to resume.
        self.prints_result = any(self._checkpoints.glob("*.checkpoint"))
        if self.prints_result:
            self.start("--resume")

    def runs(self):
        with self.team.host.session() as session:
            query = select(RunRow.id, RunRow.status).join(TeamRow).filter_by(name=self.team.name)
            return session.execute(query).all()

    @property
    def playing(self):
        return self.process.poll() is None and [run.status for run in self.runs()] == ["running"]

    def scores(self):
        assert self.process.wait(300) == 0, self._output.with_suffix(".err").read_text()
        return json.loads(self._output.read_text())["scores"]["car"]


def withstand(folder, faults, *, seed, teams=2, steps=3000):
    """Inflict this many faults; check every run against an undisturbed one; return the tally."""
    dice, tally = random.Random(seed), Counter()
    plan = [FAULTS[i % len(FAULTS)] for i in range(faults)]
    dice.shuffle(plan)
    competition = car_competition({"episodes": None, "steps": steps, "score": "per_episode"})
    with ServerProcess(folder / "home") as server, Proxy(server.port) as proxy:
        slug = server.create(competition)
        keys = {"stage": "test", "secret": server.secret(slug)}
        while plan:
            seeds = range(tally["runs"], tally["runs"] + teams)
            field = [Competitor(server.team(slug), proxy.url, folder, seed) for seed in seeds]
            try:
                while plan and _await_play(field, proxy, dice.randrange(20, steps // 5)):
                    _inflict(plan[-1], server, proxy, field, dice)
                    tally[plan.pop()] += 1
                for competitor in field:
                    calm = blindtrial.evaluate(competition, Wobbly, seed=competitor.seed, **keys)
                    _check(competitor, calm.scores["car"].tolist())
                    tally["runs"] += 1
            finally:
                for competitor in field:
                    competitor.stop()
    return tally


def _await_play(field, proxy, answers):
    """Wait for this many replies. Return whether any run is still being played."""

    def all_exited():
        return all(competitor.process.poll() is not None for competitor in field)

    # A new run that has never reached its server gives up at once, as it should.
    wait_until(lambda: all(c.playing or c.process.poll() is not None for c in field), 300)
    target = proxy.answers + answers
    wait_until(lambda: proxy.answers >= target or all_exited(), 300)
    return any(competitor.playing for competitor in field)


def _inflict(fault, server, proxy, field, dice):
    if fault == "kill the server":
        server.restart()
    elif fault == "cut the connections":
        proxy.cut()
    elif fault == "lose a reply":
        proxy.swallow_next_answer = True
    else:
        victim = dice.choice([competitor for competitor in field if competitor.playing] or field)
        victim.kill_and_resume()


def _check(competitor, expected):
    if competitor.prints_result:
        assert competitor.scores() == expected, "a score changed"
    ((run_id, status),) = competitor.runs()
    assert status == "finished", "a run was lost"
    assert ok(competitor.team.http.get(f"/runs/{run_id}"))["scores"]["car"] == expected
    assert competitor.team.quota("test")["used"] == 1, "a run was charged twice"
