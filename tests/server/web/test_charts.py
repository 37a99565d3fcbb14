"""Every chart agrees with the numbers beside it."""

import html
import re
from collections import Counter

import numpy as np
import pytest

from blindtrial_server.web.views.names import short_names
from tests.support.agents import PushAll
from tests.support.boards import enter
from tests.support.errands import metric
from tests.support.pages import text_of
from tests.support.server import car_competition, ok

METRICS = [
    metric("reach", "position", "max"),
    metric("speed", "velocity", "max", at_most=1, better="lower"),
]
RULES = {
    "score": {},
    "metrics": {"metrics": METRICS[:1], "rank_by": ["reach", "score"]},
    "constraint": {"metrics": METRICS, "rank_by": ["speed", "reach"]},
}


def figures(page):
    return re.findall("<figure.*?</figure>", page, re.S)


def marks(figure):
    return Counter(re.findall(r'<(?:circle class="|text class="failed )(\w+)', figure))


def bars(figure):
    """The lanes of each colour, having checked that each bar points to its winner."""
    zero = float(re.search(r'y="([\d.]+)%">0</text>', figure)[1])
    shape = r'<rect class="(\w+)[^>]* y="([-\d.]+)%"[^>]* height="([\d.]+)%"><title>(\d*)'
    lanes = Counter()
    for kind, top, height, shared in re.findall(shape, figure):
        above = zero - float(top) - float(height) / 2
        assert kind == ("tie" if abs(above) < 0.1 else "a" if above > 0 else "b")
        lanes[kind] += int(shared or 1)
    return lanes


def contest(server, random, rule, trials, lanes):
    """Three teams with many ties and failures. `c` has its own lanes, and `a` voids one."""
    theta = {"force": {"uniform": [0.001, 0.002]}}
    task = {**RULES[rule], "theta": theta, "trials_per_lane": trials if trials > 1 else None}
    file = car_competition(task, methodology="meta" if trials > 1 else "open")
    slug = server.create(file | {"test": {"lanes": lanes}})
    numbers = {}
    for name in "abc":
        own = random.integers(0, 3, (1 + len(task.get("metrics", ())), lanes, trials)) * 1.0
        own[0] *= 10.0 ** random.integers(0, 3, (lanes, trials))  # so that means mislead
        own[:, random.random(lanes) < 0.25] = np.nan
        numbers[name] = own
    with server.session() as session:
        runs = enter(session, slug, "test", numbers)
        runs["c"].own_lanes = 1
        runs["a"].fault, runs["a"].ruling = "environment", "void"
        runs["a"].tasks[0].failures = {"1": "environment_error"}
    server.close_competition(slug)
    return slug


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("trials", [1, 4])
@pytest.mark.parametrize("rule", RULES)
def test_every_charts_marks_add_up_to_the_boards_counts(server, browse, rule, trials, seed):
    random = np.random.default_rng([seed, trials, len(rule)])
    slug, visitor = contest(server, random, rule, trials, int(random.integers(8, 30))), browse()
    ok(server.admin.post(f"/competitions/{slug}/reveal"))
    board = server.board(slug, "test")
    assert board["void_lanes"] == {"car": [1]} and len(board["pairs"]) == 3
    for pair in board["pairs"]:
        a, b, won, lost = pair["a"], pair["b"], pair["wins"], pair["losses"]
        if seed:
            a, b, won, lost = b, a, lost, won
        page = visitor.page(f"/competitions/{slug}/versus", entry=a, rival=b)
        scores, margins, *_ = figures(page)
        assert marks(scores) == bars(margins) == +Counter(a=won, tie=pair["ties"], b=lost)
        assert text_of(page).count(f"{won} won by {a} {pair['ties']} tied {lost} won by {b}") == 2
    for own in board["entries"]:
        (by_force,) = figures(visitor.page(f"/competitions/{slug}/entry", entry=own["name"]))
        finished = own["lanes"] - own["failed"]
        assert marks(by_force) == +Counter(a=finished * trials, lost=own["failed"] * trials)


def test_margins_count_every_lane_of_a_large_stage(server, browse):
    slug = contest(server, np.random.default_rng(0), "score", 1, 1000)
    pair = server.board(slug, "test")["pairs"][0]
    page = browse().page(f"/competitions/{slug}/versus", entry=pair["a"], rival=pair["b"])
    scores, margins, *_ = figures(page)
    assert bars(margins) == {"a": pair["wins"], "tie": pair["ties"], "b": pair["losses"]}
    assert marks(scores).total() == 400 and "Only the first 400 lanes" in scores


def test_the_mark_of_a_trial_opens_that_trial(server, browse):
    task = {"trials_per_lane": 3, "max_episode_steps": 10}
    slug = server.create(car_competition(task, methodology="meta", test={"lanes": 2}))
    server.team(slug, "pusher").run(PushAll, "test")
    server.close_competition(slug)
    ok(server.admin.post(f"/competitions/{slug}/reveal"))
    visitor = browse()
    page = visitor.page(f"/competitions/{slug}/entry", entry="pusher")
    found = re.findall(
        r'href="([^"]+)"[^>]*>\s*<circle[^>]*><title>Lane 1, trial (.): force (\S+),', page
    )
    assert [trial for _, trial, _ in found] == ["1", "2", "3"]
    for address, trial, force in found:
        text = text_of(visitor.page(html.unescape(address)))
        assert "pusher in lane 1" in text and f"in trial {trial}," in text
        assert f"force {force} " in text
    beyond = visitor.get(f"/competitions/{slug}/replay?entry=pusher&trial=4")
    assert beyond.status_code == 422 and "from 1 to 3" in beyond.text


def test_nobody_falls_because_others_played_the_test_alone(server, browse):
    slug = server.create()
    with server.session() as session:
        enter(
            session, slug, "validation", {"gone": [9] * 6, "a": [3] * 6, "b": [2] * 6, "c": [1] * 6}
        )
        scores = {"x": 9, "y": 8, "a": 3, "c": 2, "b": 1}
        enter(session, slug, "test", {name: [score] * 8 for name, score in scores.items()})
    server.close_competition(slug)
    ok(server.admin.post(f"/competitions/{slug}/reveal"))
    text = text_of(browse().page(f"/competitions/{slug}/revealed"))
    assert "a 1 1 none 3 → 3 c 3 2 ▲ 1 1 → 2 b 2 3 ▼ 1 2 → 1" in text
    assert "gone played only validation. x and y played only the test." in text


def test_short_names_are_short_and_keep_what_tells_them_apart():
    groups = [f"Reinforcement Learning Group {i}" for i in (1, 2, 10, 11)]
    names = [*groups, "random", "Reinforcement Learning Group", "x" * 30 + "a", "x" * 30 + "b"]
    short = short_names(names)
    assert [short[name][-2:].strip() for name in groups] == ["1", "2", "10", "11"]
    assert short["random"] == "random" and max(map(len, short.values())) <= 14
    clashing = [f"{start} Group {i}" for start in ("Reinforcement", "Reinvention of") for i in "12"]
    for field in (names, clashing):
        assert len(set(short_names(field).values())) == len(field)
