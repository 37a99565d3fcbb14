"""Requests that arrive together share transactions, and each still gets its own answer."""

import asyncio
from datetime import timedelta

import pytest
from sqlalchemy.exc import TimeoutError as PoolTimeout

from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import parse_competition
from blindtrial_server import clock
from blindtrial_server.contest.callers import hash_token
from blindtrial_server.contest.runs import NewRun
from blindtrial_server.remote import shared_draws
from blindtrial_server.remote.leases import FencedError, TaskLeases
from blindtrial_server.store.batches import Batches, each
from blindtrial_server.store.tables import RunRow
from blindtrial_server.usecases.competitions import get_competition_in_a_batch
from blindtrial_server.usecases.runs import start_run
from blindtrial_server.usecases.user import find_user
from tests.support.organizing import brief_competition, play, to_team
from tests.support.server import JsonRun, car_competition, ok


def together(*calls):
    """Calls that begin in one pass of an event loop fall into the same batches."""

    async def gather():
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(gather())


def codes(results):
    return [getattr(own, "code", None) for own in results]


async def as_user(server, token, use_case, *arguments):
    user = await find_user(server.context, token and hash_token(token))
    return await use_case(user, *arguments)


def test_a_batch_has_one_item_of_each_owner_and_shares_only_what_its_work_raises():
    batches, seen = Batches(), []

    def invert(number):
        if number < 0:
            raise InputError("negative")
        return 1 / number

    def work(numbers):
        seen.append(numbers)
        return each(invert, numbers)

    asked = [(1, "a"), (0, "a"), (-1, "b"), (2, None), (4, None), (5, "b"), (8, "a")]
    results = together(*(batches.run("key", work, *own) for own in asked))
    assert seen == [[1, -1, 2, 4], [0, 5], [8]]
    shown = [own if isinstance(own, float) else type(own) for own in results]
    assert shown == [1, ZeroDivisionError, InputError, 0.5, 0.25, ZeroDivisionError, 0.125]


def test_nobody_waits_twice_for_a_locked_database():
    batches, waits = Batches(), []

    def work(items):
        waits.append(items)
        raise PoolTimeout

    results = together(*(batches.run("key", work, item, "team") for item in range(3)))
    assert [type(own) for own in results] == [PoolTimeout] * 3 and waits == [[0]]
    assert together(batches.run("key", list, "later", "team")) == ["later"]


def test_each_of_a_crowd_sees_only_its_own_view(server):
    slug = server.create(brief_competition(validation={"lanes": 2, "runs_per_day": 3}))
    played, extended = server.team(slug, "played"), server.team(slug, "extended")
    play(played)
    server.close_competition(slug)
    closes = (clock.now() + timedelta(days=1)).isoformat()
    ok(to_team(extended, "extension", closes=closes, stage="test"))
    tokens = server.admin_token, extended.token, played.token, None, "bt_unknown"
    *views, unknown = together(
        *(as_user(server, token, get_competition_in_a_batch, slug) for token in tokens)
    )
    assert unknown.code == "token_unknown"
    assert [view.team for view in views] == [None, "extended", "played", None]
    assert [bool(view.whole_file) for view in views] == [True, False, False, False]
    assert [len(view.holds) for view in views] == [1, 0, 0, 0]
    assert [view.stages["test"].open for view in views] == [False, True, False, False]
    quotas = [view.stages["validation"].quota for view in views]
    assert [quota and quota.left for quota in quotas] == [None, 3, 2, None]


def test_a_crowd_is_admitted_team_by_team(server):
    slug = server.create(brief_competition())
    twice, spent, barred, first, second = teams = [server.team(slug) for _ in range(5)]
    play(spent, "test")
    ok(to_team(barred, "disqualify"))
    for team in first, second:
        ok(server.admin.post(f"/runs/{play(team, 'test').id}/refund"))
    tokens = [twice.token, *(team.token for team in teams), server.admin_token]
    results = together(*(as_user(server, t, start_run, slug, NewRun(stage="test")) for t in tokens))
    assert codes(results) == [None, None, "quota_spent", "disqualified", None, None, "forbidden"]
    (run, new), (same, again) = results[:2]
    assert (run.id, run.team, run.own_lanes, new, again) == (
        same.id,
        twice.name,
        False,
        True,
        False,
    )
    # Two who have seen the lanes get fresh ones each.
    assert len({own.lanes_id for own in (run, results[4][0], results[5][0])}) == 3


def test_a_crowd_is_charged_only_for_the_runs_that_begin(server):
    slug = server.create(brief_competition())
    teams = [server.team(slug) for _ in range(3)]
    runs = [team.open("test") for team in teams]
    leases = TaskLeases(server.context.database, asyncio.to_thread)
    own = [(team.token, run.id, "car") for team, run in zip(teams, runs, strict=True)]
    wrong = [(teams[0].token, runs[1].id, "car"), (server.admin_token, *own[0][1:])]
    wrong += [(*own[0][:2], "\0"), (teams[0].token, "\0", "car")]
    taken = together(*(leases.take(hash_token(token), *rest) for token, *rest in own + wrong))
    assert codes(taken) == [None] * 3 + ["run_not_found", "forbidden", "task_not_found"] + [
        "run_not_found"
    ]
    assert [lease.run_id for lease, _ in taken[:3]] == [run.id for run in runs]

    alone = together(leases.take(hash_token(teams[0].token), runs[0].id, "\0"))
    assert codes(alone) == ["task_not_found"]
    together(leases.take(hash_token(teams[1].token), runs[1].id, "car"))  # the lease moves on
    with server.session() as session:
        session.get_one(RunRow, runs[2].id).team.disqualified = True
    begun = together(*(leases.begin(lease, {"saved_seq": 0}) for lease, _ in taken[:3]))
    assert (
        begun[0] is None and isinstance(begun[1], FencedError) and begun[2].code == "disqualified"
    )
    states = [(view["charged"], view["tasks"][0]["saved_seq"]) for view in map(JsonRun.view, runs)]
    assert states == [(True, 0), (False, None), (False, None)]


@pytest.mark.parametrize("room", [12, 40_000])
def test_shared_draws_are_those_of_their_own_competition_stage_and_secret(monkeypatch, room):
    monkeypatch.setattr(shared_draws, "_MOST_TRIALS", room)
    other = car_competition({"theta": {"force": {"uniform": [0.001, 0.002]}}})
    stages = ("validation", 0, 0), ("test", 0, 0), ("test", 0, 1), ("test", 0, 2)
    draws = [
        Draw(spec, secret, *stage)
        for spec in map(parse_competition, (car_competition(), other))
        for secret in (bytes(32), b"s" * 32)
        for stage in (*stages, ("practice", 0, 0), ("practice", 1, 0))
    ]
    for draw in draws * 2:
        shared, task = shared_draws.SharedDraw(**vars(draw)), draw.competition.tasks[0]
        for lanes in range(3), range(6):
            assert shared.keys(task, lanes) == draw.keys(task, lanes)
            assert shared.thetas(task, lanes) == draw.thetas(task, lanes)
    assert sum(trials for _, trials, _ in shared_draws._kept.values()) <= room
