"""One engine: the same agent and seed score the same, whichever way the steps travel."""

import numpy as np
import pytest

import blindtrial
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.play.agents import lane_seeds
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import read_competition
from tests.support.agents import PushAll, Wobbly, coast, push
from tests.support.proxy import Proxy
from tests.support.server import car_competition

LONGER = {"episodes": 3, "max_episode_steps": 120}


def play_as_json(run, seed):
    """Wobbly, driven by hand from the protocol page."""
    agents = [Wobbly(None, lane_seed) for lane_seed in lane_seeds(seed, range(run.lanes))]
    reply = run.step(0)
    while not all(reply["done"]):
        actions = [
            0
            if reply["done"][i] or reply["terminated"][i] or reply["truncated"][i]
            else agent.step(reply["rewards"][i], reply["observations"][i])
            for i, agent in enumerate(agents)
        ]
        reply = run.step(reply["seq"] + 1, actions)
    return run.view()["scores"]["car"]


@pytest.mark.parametrize("methodology", ["open", "secret"])
def test_scores_are_identical_locally_by_json_by_post_and_by_websocket(server, methodology):
    competition = car_competition(LONGER, methodology=methodology)
    slug = server.create(competition)
    keys = {"secret": server.secret(slug), "stage": "test"}
    expected = blindtrial.evaluate(competition, Wobbly, seed=7, **keys).scores["car"].tolist()
    assert len(set(expected)) > 4

    assert play_as_json(server.team(slug).open("test"), 7) == expected
    for websocket in (False, True):
        with Proxy(int(server.url.rpartition(":")[2])) as proxy:
            result = server.team(slug).run(
                Wobbly, "test", seed=7, url=proxy.url, websocket=websocket
            )
            assert (proxy.upgrades, proxy.posted_steps > 0) == (websocket, not websocket)
        assert result.scores["car"].tolist() == expected


def test_scores_do_not_depend_on_how_lanes_are_batched(server):
    competition = car_competition(LONGER)
    slug = server.create(competition)
    together = server.team(slug).run(Wobbly, "test", seed=3).scores["car"]
    draw = Draw(read_competition(competition), bytes.fromhex(server.secret(slug)), "test")
    for batch in ([5], [7, 0, 2], [6, 4, 3, 1]):
        apart = play_locally(draw, find_agent(Wobbly), {"car": batch}, 3)["car"]
        assert apart.trial_scores[:, 0].tolist() == together[batch].tolist()


def test_a_batch_agent_scores_as_the_function_that_it_vectorizes(server):
    team = server.team(server.create(car_competition(LONGER)))
    assert team.run(PushAll).scores["car"].tolist() == team.run(push).scores["car"].tolist()


def test_a_meta_union_with_probes_gives_the_same_result_remotely(server):
    lives = {"trials_per_lane": 2, "max_episode_steps": 30, "probes": {"every": 1, "episodes": 2}}
    force = {"uniform": [{"uniform": [0.001, 0.002]}, 0.004]}
    competition = car_competition(methodology="meta")
    competition["tasks"] = [
        {
            "name": "car",
            "domain": "mountain-car",
            "episodes": 2,
            "theta": {"force": force},
            **lives,
        },
        {"name": "fly", "domain": "helicopter", "steps": 2, "score": "final", **lives},
    ]
    slug = server.create(competition)
    for stage in ("practice", "validation"):
        remote = server.team(slug).run("random", stage, seed=5)
        keys = {"secret": server.secret(slug), "stage": stage}
        local = blindtrial.evaluate(competition, "random", seed=5, **keys)
        for task in ("car", "fly"):
            np.testing.assert_array_equal(remote.trial_scores[task], local.trial_scores[task])
            np.testing.assert_array_equal(remote.curves[task].y, local.curves[task].y)
            np.testing.assert_array_equal(remote.probes[task].y, local.probes[task].y)
            # A scored stage plays only the probe that ends each trial.
            assert remote.probes[task].x.tolist() == (
                [1, 2, 3, 4] if stage == "practice" else [2, 4]
            )


def test_two_teams_meet_the_same_thetas_starts_and_noise(server):
    slug = server.create()
    one, other = server.team(slug).open("test"), server.team(slug).open("test")
    assert one.step(0)["observations"] == other.step(0)["observations"]
    for seq in range(1, 20):
        assert one.step(seq, seq % 3)["observations"] == other.step(seq, seq % 3)["observations"]


def test_an_episode_starts_the_same_whatever_was_done_before_it(server):
    slug = server.create(car_competition(LONGER))

    def starts(agent):
        seen = {}

        class Watcher:
            def __init__(self, task, seed):
                self.starts = seen[seed] = []

            def start(self, observation):
                self.starts.append(observation.tolist())
                return agent(observation)

            def step(self, reward, observation):
                return agent(observation)

        return server.team(slug).run(Watcher, "test").scores["car"].tolist(), seen

    (pushed, starts_pushing), (coasted, starts_coasting) = starts(push), starts(coast)
    assert pushed != coasted
    assert starts_pushing == starts_coasting


def test_the_same_deterministic_agent_ties_with_itself_on_every_lane(server):
    slug = server.create(car_competition(LONGER))
    for name in ("first", "second"):
        server.team(slug, name).run(push, "test")
    server.close_competition(slug)
    board = server.board(slug, "test")
    (pair,) = board["pairs"]
    assert (pair["wins"], pair["ties"], pair["losses"], pair["p"]) == (0, 8, 0, 1.0)
    assert [entry["place"] for entry in board["entries"]] == [1, 1]


def test_stages_and_competitions_have_lanes_of_their_own(server):
    starts = [
        tuple(observation)
        for slug in (server.create(), server.create())
        for stage in ("practice", "validation", "test")
        for observation in server.team(slug).open(stage).step(0)["observations"]
    ]
    assert len(set(starts)) == len(starts) == 2 * (3 + 6 + 8)
