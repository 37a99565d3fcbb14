"""Boards of any size, from made-up scores written straight into a server's database."""

import numpy as np

from blindtrial_server import clock
from blindtrial_server.contest.runs import add_run
from blindtrial_server.contest.teams import new_team, teams_by_name
from blindtrial_server.usecases.user import find_competition


def enter(session, slug, stage, scores):
    """Give each named team, new or not, a finished run with these scores in every task.

    Scores are `(lanes,)`, or `(1 + metrics, lanes, trials)`. Returns each team's run.
    """
    competition = find_competition(session, slug)
    teams = {team.name: team for team in teams_by_name(session, competition).values()}
    tasks = [task.name for task in competition.spec.tasks]
    runs = {}
    for name, own in scores.items():
        team = teams.get(name) or new_team(session, competition, name)[0]
        lanes = np.shape(own)[1] if np.ndim(own) == 3 else len(own)
        run = runs[name] = add_run(session, team, stage, lanes, tasks)
        run.status, run.charged_at, run.ended_at = "finished", clock.now(), clock.now()
        for task in run.tasks:
            task.finished, task.progress = True, 1.0
            task.trial_scores = np.asarray(own, "<f8").tobytes()
    competition.revision += 1
    return runs


def crowd(entries, lanes, seed=0):
    """Scores of teams whose skill falls with their number."""
    noise = np.random.default_rng(seed).normal(0, 300, (entries, lanes))
    return {f"team {i + 1}": (noise[i] - 2000 - 1500 * i / entries).round() for i in range(entries)}
