"""Hosted runs on the server's own pool, in the real sandbox."""

import json

import numpy as np
import pytest
from sqlalchemy import select

from blindtrial_eval.play.result import lane_scores, nulls_for_nan
from blindtrial_eval.protocol.frames import decode_request
from blindtrial_eval.spec.draws import Draw
from blindtrial_server.store.action_logs import logged_frames
from blindtrial_server.store.tables import RunRow
from tests.support import uploads
from tests.support.commands import blindtrial
from tests.support.jobs import AGENTS, EASY, PAST_STEP_20, ended, small, submit, upload
from tests.support.organizing import cli
from tests.support.server import ok, wait_until

pytestmark = pytest.mark.usefixtures("hosting")


def replay(host, run_id):
    """The scores that a run's action logs lead to."""
    scores = {}
    with host.session() as session:
        run = session.scalar(select(RunRow).filter_by(id=run_id))
        draw = Draw(run.spec, run.team.competition.secret, "test")
        for task in run.tasks:
            lanes = draw.open(run.spec.task(task.name), range(run.lanes))
            lanes.start()
            log = logged_frames(host.settings.action_logs, run.id, task.id, task.log_parts)
            for number, frame in enumerate(log, 1):
                seq, actions, forfeits = decode_request(
                    frame, lanes.domain.action_layout, run.lanes
                )
                assert seq == number
                assert lanes.playing
                lanes.step(actions, forfeits)
            assert not lanes.playing
            scores[task.name] = nulls_for_nan(lane_scores(lanes.trial_scores))
    return scores


def test_a_hosted_test_run_equals_the_remote_one_and_its_log_replays(server):
    file = small(PAST_STEP_20 | {"probes": {"every": 1, "episodes": 1}}, lanes=3)
    file["tasks"].append(file["tasks"][0] | {"name": "other", "episodes": 1})
    slug = server.create(file)
    here, away = server.team(slug, "here"), server.team(slug, "away")
    run_id = submit(here, "Fickle", "test", seed=3)
    remote = away.run(uploads.Fickle, "test", seed=3)
    run = ended(here, run_id)

    assert run["scores"] == {task: nulls_for_nan(own) for task, own in remote.scores.items()}
    assert 0 < np.isnan(remote.scores["car"]).sum() < 3
    assert run["failures"]["car"] == {str(lane): "error" for lane in remote.failures["car"]}
    assert replay(server, run_id) == run["scores"]
    server.close_competition(slug)
    hosted, stepped = (
        ok(server.admin.get(f"/runs/{id}/tasks/car")) for id in (run_id, remote.run_id)
    )
    assert (hosted["curve"], hosted["probes"]) == (stepped["curve"], stepped["probes"])
    board = server.board(slug, "test")
    assert {e["name"]: e["play"] for e in board["entries"]} == {"here": "hosted", "away": "remote"}
    wait_until(lambda: not list(server.settings.jobs.iterdir()))


def test_hosted_practice_meets_the_lanes_of_remote_practice_with_that_seed(server):
    team = server.team(server.create(small(EASY, methodology="open")))
    run_id = submit(team, "Erratic", "practice", seed=5)
    remote = team.run(uploads.Erratic, "practice", seed=5)
    assert ended(team, run_id)["scores"]["car"] == remote.scores["car"].tolist()
    assert team.quota()["used"] == 0


def test_a_scored_run_shows_its_team_only_fixed_words_until_the_close(server):
    slug = server.create(small(PAST_STEP_20, lanes=1))
    team, rival = server.team(slug), server.team(slug)
    failing, printing = submit(team, "Telltale", "test"), submit(team, "Chatty", "validation")
    practice = submit(team, "Telltale", "practice")

    def all_about(run_id, http=team.http):
        ended(team, run_id)
        paths = [f"/runs/{run_id}{end}" for end in ("", "/output", "/queue", "/tasks/car")]
        return "".join(http.get(path).text for path in paths)

    def curve():
        return ok(team.http.get(f"/runs/{printing}/tasks/car"))["curve"]["y"]

    for word in ("PRINTED", "RAISED"):
        assert word in all_about(practice)
        assert word in all_about(failing, server.admin)
        assert word not in all_about(failing) + all_about(printing)
    assert ended(team, failing)["failures"] == {"car": {"0": "error"}}
    assert ok(team.http.get(f"/runs/{printing}/output"))["total"] == 0
    assert curve() == [[None, None]]

    server.close_competition(slug)
    assert "RAISED" in all_about(failing)
    assert "PRINTED" not in all_about(failing, rival.http)
    assert None not in curve()[0]


def test_endless_output_fails_its_run_without_a_retry_and_the_next_team_finishes(server):
    slug = server.create(small(PAST_STEP_20, lanes=1, hosted={"output_kb": 256}))
    babbler, other = server.team(slug), server.team(slug)
    first, second = submit(babbler, "Babbler"), submit(other)
    run = ended(babbler, first)
    assert (run["status"], run["charged"]) == ("failed", True)
    assert run["failures"] == {"car": {"0": "output_limit"}}
    assert ended(other, second)["status"] == "finished"
    assert (
        ok(server.admin.get("/jobs", params={"competition": slug, "show": "faulted"}))["total"] == 0
    )
    [kept] = ok(server.admin.get(f"/runs/{first}/output"))["items"]
    assert "left out" in kept["text"]
    assert len(kept["text"]) < 33_000


def test_one_python_file_can_be_posted_as_it_is(server):
    team = server.team(server.create(small(lanes=1)))
    code = b"def policy(observation):\n    return 1\n"
    accepted = ok(upload(team, code, "Practice", name="mine.py"))
    assert ended(team, accepted["run"]["id"])["status"] == "finished"


def test_a_typo_costs_no_run_and_the_command_shows_it(server):
    team = server.team(slug := server.create(small(lanes=1)))
    words = "submit", slug, f"{AGENTS}:typo", "--stage", "test", "--wait"
    done = blindtrial(*words, env=server.env(team.token), status=1)
    assert "observatoin" in done.stderr
    assert "nothing was charged" in done.stderr
    assert team.quota("test")["left"] == 1


def test_the_commands_submit_wait_list_nominate_and_show_output(server):
    team = server.team(slug := server.create(small(PAST_STEP_20)))
    env = server.env(team.token)
    done = cli("submit", slug, f"{AGENTS}:Chatty", "--wait", "--json", env=env)
    result = json.loads(done.stdout)
    assert result["scores"]["car"] == team.run(uploads.Erratic, "practice").scores["car"].tolist()
    assert "car, lane 1:\n  | PRINTED" in done.stderr
    cli("nominate", slug, result["submission"], env=env)
    listed = cli("submissions", slug, env=env).stdout
    assert "at the close: nominated" in listed
    assert f"practice run {result['id']}: finished" in listed

    ended(team, run_id := submit(team, "Telltale", "practice"))
    assert "PRINTED \\x1b[2J" in cli("output", run_id, env=env).stdout
