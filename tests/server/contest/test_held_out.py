"""Secret contests with held-out levels, a hidden pool and a deadline, from creation to `verify`."""

import json
import zipfile
from contextlib import closing

import pytest
import tomli_w

import blindtrial
from blindtrial_eval.spec.reading import read_competition
from tests.support import jobs
from tests.support.agents import PushAll
from tests.support.bundles import revealed_bundle, verified
from tests.support.games import CONNECT_FOUR, MARK, game_file, lowest
from tests.support.organizing import cli, cli_json, view
from tests.support.pages import Browser, text_of
from tests.support.rankings import column
from tests.support.server import ok

ROBOT = {"episodes": 2, "theta": {"force": {"uniform": [0.00312345, 0.00454321]}}}
CAR = {"levels": 2, "probes": ROBOT, "score": "final", "max_episode_steps": 100}


def test_probe_thetas_are_hidden_tuned_on_revealed_and_verified(server, tmp_path):
    slug = server.create(file := jobs.small(CAR))
    team = server.team(slug, "pusher")
    assert "0.00312345" not in json.dumps(ok(team.http.get(f"/competitions/{slug}")))
    fetched = cli_json("fetch", slug, "--out", tmp_path, env=server.env(team.token))["path"]
    rows = ok(team.http.get(f"/competitions/{slug}"))["file"]["tasks"][0]["table"]
    assert len({row["probes.force"] for row in rows}) == 2
    at_home = read_competition(fetched).tasks[0]
    assert at_home.table == rows
    assert at_home.rules(scored=False).probe_thetas

    jobs.ended(team, jobs.submit(team, "push", "test"))
    bundle = revealed_bundle(server, slug, tmp_path)
    verified(bundle)
    with zipfile.ZipFile(bundle) as archive:
        [theta] = json.loads(archive.read("thetas/car.jsonl").splitlines()[0])
    assert theta["probes.force"] not in {row["probes.force"] for row in rows}
    local = blindtrial.evaluate(file, PushAll, stage="test", secret=server.secret(slug))
    gap = local.metrics["car"]["gap"].mean()
    assert column(server.board(slug, "test"), "metrics")["pusher"]["gap"] == pytest.approx(gap)
    with closing(Browser(server)) as browser:
        assert "Mean seen_levels gap" in text_of(browser.page(f"/competitions/{slug}"))
        assert "0.00312345" in browser.page(f"/competitions/{slug}/revealed")
        assert "Score against probes.force" in browser.page(
            f"/competitions/{slug}/entry", entry="pusher"
        )


def test_a_table_of_thetas_may_have_probes_that_are_drawn(server):
    table = [{"force": 0.001 + row / 10_000} for row in range(6)]
    slug = server.create(jobs.small(CAR | {"theta": None, "table": table}))
    assert all("probes.force" in row for row in view(server, slug)["file"]["tasks"][0]["table"])


def test_a_hidden_pool_is_played_and_then_shows_who_beat_an_entry(server, tmp_path):
    pool = {
        "opponent": {"choice": ["pool.py:lowest", "pool.py:corner", "pool.py:fragile"]},
        "seat": "player_1",
    }
    top = {"slug": "pool", "methodology": "secret", "test": {"lanes": 32}}
    file = game_file(tmp_path, CONNECT_FOUR, top, theta=pool, episodes=1, max_episode_steps=21)
    (tmp_path / "pool.toml").write_text(tomli_w.dumps(file))
    cli("create", tmp_path / "pool.toml", env=server.env())
    team = server.team("pool", "lefty")
    cli("fetch", "pool", "--out", tmp_path / "fetched", env=server.env(team.token))
    assert not any(MARK in own.read_text() for own in (tmp_path / "fetched").rglob("*.*"))
    result = team.run(lowest, "test")
    bundle = revealed_bundle(server, "pool", tmp_path)
    verified(bundle)
    with zipfile.ZipFile(bundle) as archive:
        thetas = [json.loads(line)[0] for line in archive.read("thetas/task.jsonl").splitlines()]
    # Two win as in the golden game. One overfills its column, which pays the agent nothing.
    expected = [0 if own["opponent"] == "pool.py:corner" else -1 for own in thetas]
    assert result.scores["task"].tolist() == expected
    with closing(Browser(server)) as browser:
        page = text_of(browser.page("/competitions/pool/entry", entry="lefty"))
    assert "1 pool.py:corner 0 2 pool.py:fragile −1 3 pool.py:lowest −1" in page


SLOW = """
import time

def act(observation):
    end = time.process_time() + 0.05
    while time.process_time() < end:
        pass
    return 1
"""


def test_submit_check_and_the_server_hold_an_agent_to_its_deadline(server, tmp_path):
    stages = {stage: {"play": "hosted", "lanes": 1} for stage in ("validation", "test")}
    slug = server.create(jobs.small(hosted={"step_ms": 20}, **stages))
    env = server.env(server.team(slug).token)
    (tmp_path / "slow.py").write_text(SLOW)
    with pytest.raises(blindtrial.AgentError, match=r"failed its check \(step_limit\)"):
        cli("submit", slug, tmp_path / "slow.py", "--check", env=env)
    team = server.team(slug, "slow")
    run = jobs.ended(team, jobs.submit(team, jobs.pack(tmp_path / "slow.py")))
    assert (run["reason"], run["charged"]) == ("rehearsal", False)
    with closing(Browser(server)) as browser:
        assert "An action may take 20 ms" in browser.page(f"/competitions/{slug}")
