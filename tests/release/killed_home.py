"""A home folder whose server was killed, with runs of every built-in domain under way.

One team plays undisturbed. The others play the same actions on the same lanes and are cut short,
so whichever version opens the folder must show them what the first team saw.
"""

import math

from sqlalchemy import select

from blindtrial_server.store.tables import RunTaskRow
from tests.release.opening import remote_tasks
from tests.support.server import Team, ok, refused, wait_until

SLUG = "killed"
# Each team's last saved step, from the number of steps: in the first trial, and in the last probe.
_CUTS = {"early": lambda steps: steps // 4, "late": lambda steps: steps - 4}
_UNSAVED = 2
_LANES = 3
_BRIEF = {"trials_per_lane": 2, "max_episode_steps": 5, "probes": {"episodes": 1}}
_NOISE = {
    "start": "random",
    "action_noise": {"uniform": [{"uniform": [0.1, 0.2]}, 0.3]},
    "sensor_noise": {"uniform": [0.001, 0.01]},
    "observation_scale": {"log_uniform": [0.5, 2]},
    "observation_invert": {"bernoulli": 0.5},
    "observation_warp": {"choice": [-0.5, 0.5]},
}
_TASKS = {
    "lake": {"domain": "gym:FrozenLake-v1", "steps": 12, "theta": {"action_noise": 0.2}},
    "pendulum": {"domain": "gym:Pendulum-v1", "episodes": 2, "score": "per_episode"},
    "car": {"domain": "mountain-car", "episodes": 2},
    "acrobot": {"domain": "acrobot", "steps": 11, "score": "per_episode"},
    "puddles": {"domain": "puddle-world", "episodes": 2, "score": "final"},
    "hover": {"domain": "helicopter", "episodes": 2},
    "keepaway": {"domain": "keepaway", "seconds": 4, "score": "per_episode"},
    "four": {"domain": "keepaway-4v3", "episodes": 2, "score": "final"},
    "five": {"domain": "keepaway-5v4", "episodes": 2},
}


def competition():
    tasks = [{"name": name, "theta": _NOISE, **_BRIEF, **own} for name, own in _TASKS.items()]
    stages = {"validation": {"lanes": _LANES}, "test": {"lanes": _LANES}}
    return {"slug": SLUG, "methodology": "meta", "tasks": tasks, **stages}


def leave_under_way(host):
    """Return what the undisturbed team was shown, and the others' tokens. Kill the server next."""
    steady = host.team(SLUG, "steady")
    shown = {task["name"]: _play(run, task, 0) for run, task in _tasks(steady)}
    teams = [host.team(SLUG, name) for name in _CUTS]
    left = [
        (run, task, _CUTS[team.name](len(shown[task["name"]])))
        for team in teams
        for run, task in _tasks(team)
    ]
    for run, task, cut in left:
        _play(run, task, 0, cut)
    wait_until(lambda: all(_saved_step(host, run, task) == cut for run, task, cut in left))
    for run, task, cut in left:
        _play(run, task, cut + 1, cut + _UNSAVED)
    return {
        "tokens": {team.name: team.token for team in teams},
        "shown": shown,
        "outcomes": _outcomes(steady),
    }


def finish(host, record):
    """Yield for each team that was cut short what it should be shown from there on, and what is."""
    for name, token in record["tokens"].items():
        team, then, now = Team(host, SLUG, name, token), {}, {}
        for run, task in _tasks(team):
            seq = refused(run.post(0), 409, "out_of_turn")["expected"]
            shown = record["shown"][task["name"]]
            assert seq > _CUTS[name](len(shown)), "a saved step was lost"
            then[task["name"]], now[task["name"]] = shown[seq:], _play(run, task, seq)
        yield [then, record["outcomes"]], [now, _outcomes(team)]


def _tasks(team):
    view = ok(team.ask("test"))
    return list(zip(remote_tasks(team, view).values(), view["tasks"], strict=True))


def _saved_step(host, run, task):
    with host.session() as session:
        saved = select(RunTaskRow.saved_seq).filter_by(run_id=run.id, name=task["name"])
        return session.scalar(saved)


def _play(run, task, seq, last=math.inf):
    replies = []
    while seq <= last and not (replies and all(replies[-1]["done"])):
        replies.append(_step(run, task, seq))
        del replies[-1]["saved_seq"]  # it follows the clock
        seq += 1
    return replies


def _step(run, task, seq):
    """The actions follow from the step's number, so they can be sent again. One lane gives up."""
    if seq == 0:
        return run.step(0)
    space, turns = task["action_space"], [seq // 2 + lane for lane in range(_LANES)]
    if space["type"] == "Discrete":
        actions = [turn % space["n"] for turn in turns]
    else:
        actions = [[(turn % 3 - 1) / 8] * space["shape"][0] for turn in turns]
    return run.step(seq, actions, forfeits=[2] if seq == 14 else [])


def _outcomes(team):
    (run,) = ok(team.http.get(f"/competitions/{SLUG}/runs"))["items"]
    return {name: ok(team.http.get(f"/runs/{run['id']}/tasks/{name}")) for name in _TASKS}
