"""Short ways to act as an organizer, and competitions small enough to play by the dozen."""

import csv
import io
import json

import numpy as np
from sqlalchemy import select
from typer.testing import CliRunner

from blindtrial._cli import app
from blindtrial._client.api import route
from blindtrial_server.store.tables import RunRow, RunTaskRow
from tests.support.agents import coast
from tests.support.server import car_competition, ok


def brief_competition(task=(), **sections):
    """Each lane is two steps long."""
    return car_competition({"episodes": 1, "max_episode_steps": 2, **dict(task)}, **sections)


def play(team, stage="validation"):
    run = team.open(stage)
    run.play(coast)
    return run


def play_for(team, stage, scores):
    """Play a run of one task, then make `scores` its lanes' scores."""
    run = play(team, stage)
    set_scores(team.host, run, scores)
    return run


def set_scores(host, run, scores):
    with host.session() as session:
        task = session.scalars(select(RunTaskRow).filter_by(run_id=run.id)).one()
        task.trial_scores = np.broadcast_to(np.array(scores, "<f8"), run.lanes).tobytes()
        session.get_one(RunRow, run.id).team.competition.revision += 1


def to_team(team, action, **body):
    """An organizer's request about a team."""
    path = route("competitions", team.slug, "teams", team.name, action)
    return team.host.admin.post(path, json=body or None)


def amend(host, slug, /, **changes):
    return host.admin.patch(f"/competitions/{slug}", json=changes)


def refund(host, run):
    return host.admin.post(f"/runs/{run.id}/refund")


def reveal(host, slug):
    return host.admin.post(f"/competitions/{slug}/reveal")


def view(host, slug):
    return ok(host.visitor.get(f"/competitions/{slug}"))


def names_on(host, slug, stage):
    return [entry["name"] for entry in host.board(slug, stage)["entries"]]


def audit(host, slug):
    """Oldest first."""
    return ok(host.admin.get("/audit", params={"competition": slug}))["items"][::-1]


def cli(*arguments, env=None, status=0):
    """Run `blindtrial` in this process, which is quicker. Our own errors are raised."""
    done = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def csv_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
