"""Connections that freeze, are cut or are refused."""

import asyncio
import os
from unittest.mock import AsyncMock

import pytest
from websockets.exceptions import ConnectionClosed

from blindtrial_server.api.streams import Streams
from blindtrial_server.remote.live_tasks import Address
from blindtrial_server.store.action_logs import discard_spent_logs
from tests.support.agents import Wobbly, push
from tests.support.frames import exchange, open_stream, receive, request_frame
from tests.support.proxy import Proxy
from tests.support.server import car_competition, serving, wait_until


def port_of(server):
    return int(server.url.rpartition(":")[2])


def meddling(action, at=(40, 41, 150)):
    """Wobbly, which does something else too at these calls."""
    calls, tester = [], os.getpid()

    class Meddler(Wobbly):
        def step(self, reward, observation):
            calls.append(None)
            if len(calls) in at and os.getpid() == tester:  # not in a twin
                action()
            return super().step(reward, observation)

    return Meddler


@pytest.fixture(scope="module")
def slug(server):
    return server.create(car_competition({"episodes": 3}))


@pytest.fixture(scope="module")
def expected(server, slug):
    return server.team(slug).run(Wobbly, "test").scores["car"].tolist()


def finishes_the_same(team, agent, proxy, expected, **options):
    assert team.run(agent, "test", url=proxy.url, **options).scores["car"].tolist() == expected
    assert team.quota("test")["used"] == 1


def test_the_sdk_reconnects_after_a_cut(server, slug, expected):
    with Proxy(port_of(server)) as proxy:
        finishes_the_same(server.team(slug), meddling(proxy.cut), proxy, expected)
        assert proxy.upgrades >= 3


@pytest.mark.parametrize("websocket", [True, False])
def test_a_lost_reply_is_fetched_again(server, slug, expected, websocket):
    with Proxy(port_of(server)) as proxy:
        agent = meddling(lambda: setattr(proxy, "swallow_next_answer", True))
        finishes_the_same(server.team(slug), agent, proxy, expected, websocket=websocket)
        assert not proxy.swallow_next_answer


def test_the_sdk_falls_back_to_post_where_websockets_are_refused(server, slug, expected):
    with Proxy(port_of(server), refuse_upgrades=True) as proxy:
        finishes_the_same(server.team(slug), Wobbly, proxy, expected)
        assert 0 < proxy.upgrades < 10 < proxy.posted_steps


def test_an_agent_that_pauses_outlasts_a_proxy_that_cuts_idle_sockets(server, slug, expected):
    with Proxy(port_of(server), idle_seconds=0.5) as proxy:
        agent = meddling(lambda: wait_until(lambda: not proxy.is_connected), at=(40, 150))
        finishes_the_same(server.team(slug), agent, proxy, expected)
        assert proxy.upgrades >= 3


def test_dropped_pings_do_not_end_a_stream(tmp_path, monkeypatch):
    monkeypatch.setattr("blindtrial_server.serving.PING_SECONDS", 0.05)
    with serving(tmp_path) as server, Proxy(port_of(server), drop_pings=True) as proxy:
        slug = server.create()
        expected = server.team(slug).run(Wobbly, "test").scores["car"].tolist()

        def think_for_ten_pings():
            enough = proxy.pings_dropped + 10
            wait_until(lambda: proxy.pings_dropped >= enough)

        agent = meddling(think_for_ten_pings, at=(40,))
        finishes_the_same(server.team(slug), agent, proxy, expected)
        assert (proxy.upgrades, proxy.pings_dropped > 2) == (1, True)


def test_a_new_connection_takes_over_from_a_frozen_one(server, slug):
    team = server.team(slug)
    run = team.open()
    address = Address(run.id, "car")
    with open_stream(server, run, team.token) as frozen:
        assert exchange(frozen, request_frame(0))["seq"] == 0
        old = server.streams.open[address]
        with open_stream(server, run, team.token) as fresh:
            assert exchange(fresh, request_frame(1, [2] * 6))["seq"] == 1
            assert server.streams.open[address] is not old
            assert receive(frozen)["code"] == "superseded"
            with pytest.raises(ConnectionClosed):
                exchange(frozen, request_frame(2, [0] * 6))
            assert exchange(fresh, request_frame(2, [2] * 6))["seq"] == 2
    wait_until(lambda: address not in server.streams.open)


@pytest.mark.parametrize("passes", range(4))
def test_a_stream_may_be_stopped_at_any_moment_of_its_life(passes):
    """Its first and last passes of the event loop are too short to hit with real sockets."""
    streams, socket = Streams(AsyncMock(loaded={})), AsyncMock()
    socket.receive.return_value = {"type": "websocket.disconnect"}

    async def stop_soon():
        for _ in range(passes):
            await asyncio.sleep(0)
        await streams.tidy()

    async def meet():
        await asyncio.gather(streams.serve(socket, None, Address("run", "car")), stop_soon())

    asyncio.run(meet())
    assert socket.receive.called and not streams.open


def test_idle_runs_leave_memory_with_their_sockets_and_come_back(tmp_path):
    with serving(tmp_path, hold_seconds=0.1) as server:
        slug = server.create()
        expected = server.team(slug).run(Wobbly, "test").scores["car"].tolist()
        context = server.context
        agent = meddling(
            lambda: wait_until(lambda: not context.live_tasks.loaded and not server.streams.open),
            at=(40,),
        )
        assert server.team(slug).run(agent, "test").scores["car"].tolist() == expected


def test_past_the_memory_limit_runs_take_turns_in_it(tmp_path):
    with serving(tmp_path, max_held_bytes=1) as server:
        slug = server.create()
        one, other = server.team(slug).open(), server.team(slug).open()
        for seq in range(5):
            action = 2 if seq else None
            assert one.step(seq, action)["observations"] == other.step(seq, action)["observations"]
            assert len(server.context.live_tasks.loaded) == 1


def test_a_flood_of_frames_does_not_starve_another_team(server):
    slug = server.create(car_competition({"episodes": 1000}))
    flooder, patient = server.team(slug), server.team(slug).open()
    patient.step(0)
    run, flood = flooder.open("practice"), 20_000
    tasks = server.context.live_tasks
    with open_stream(server, run, flooder.token, max_queue=None) as stream:
        exchange(stream, request_frame(0))
        before = tasks.steps
        # All in one write, so that they are waiting whenever the server looks.
        for seq in range(1, flood):
            stream.protocol.send_binary(request_frame(seq, [1] * 3))
        stream.socket.sendall(b"".join(stream.protocol.data_to_send()))
        patient.step(1, 2)
        server.board(slug, "validation")
        assert tasks.steps - before < flood - 1


def test_a_connection_whose_step_is_refused_takes_nothing_over(server, slug):
    team = server.team(slug)
    run = team.open()
    with open_stream(server, run, team.token) as first:
        exchange(first, request_frame(0))
        exchange(first, request_frame(1, [2] * 6))
        with open_stream(server, run, team.token) as second:
            assert exchange(second, request_frame(0))["code"] == "out_of_turn"
            assert exchange(first, request_frame(2, [2] * 6))["seq"] == 2


def test_only_a_test_runs_action_log_is_kept(server, clock):
    team = server.team(
        server.create(car_competition({"domain": "gym:MountainCar-v0", "theta": {}}))
    )
    folders = [
        server.settings.action_logs / team.run(push, stage).run_id for stage in ("practice", "test")
    ]
    assert [folder.exists() for folder in folders] == [True, True]
    clock.advance(hours=2)
    discard_spent_logs(server.context.database, server.settings.action_logs)
    assert [folder.exists() for folder in folders] == [False, True]
