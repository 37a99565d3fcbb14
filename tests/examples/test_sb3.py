"""The real Stable-Baselines3 and sb3-contrib: training on our environments, and playing models.

PyTorch is imported only when one of these tests runs.
"""

import logging
import runpy
from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
import tomli_w
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

import blindtrial
from blindtrial_eval.hosted.lane import play_lane
from blindtrial_eval.play.models import Predictor
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import read_competition, read_structure
from tests.support.cars import car, save
from tests.support.commands import command
from tests.support.doors import doors
from tests.support.gym_checks import AT_REST, SHIFTED
from tests.support.hosting import real_sandbox, unpacked, write_files
from tests.support.server import car_competition
from tests.support.shared import ROOT

pytestmark = pytest.mark.pinned

EXAMPLE = f"{ROOT}/examples/sb3_ppo.py"
BRIEF = {"n_steps": 8, "batch_size": 16, "n_epochs": 1, "seed": 0}
PENDULUM = {
    "name": "swing",
    "domain": "gym:Pendulum-v1",
    "episodes": 2,
    "max_episode_steps": 15,
    "theta": {"g": {"uniform": [5, 15]}},
}


@pytest.fixture(scope="module")
def sb3():
    import stable_baselines3
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield stable_baselines3
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def contrib(sb3):
    import sb3_contrib

    return sb3_contrib


def of_one(task, lanes=4):
    return {"slug": "one", "methodology": "open", "tasks": [task], "validation": {"lanes": lanes}}


def scores(file, agent, **options):
    [own] = blindtrial.evaluate(file, agent, **options).scores.values()
    return own.tolist()


def test_sb3s_checker_passes_on_a_file_and_on_a_server(sb3, server):
    from stable_baselines3.common.env_checker import check_env

    team = server.team(server.create())
    check_env(blindtrial.make(ROOT / "examples/car.toml"))
    with closing(blindtrial.make(team.slug, url=server.url, token=team.token)) as env:
        check_env(env)


def test_the_copies_of_make_vec_env_have_their_own_thetas(sb3):
    from stable_baselines3.common.env_util import make_vec_env

    for seed in (0, None):
        arguments = {"competition": AT_REST}
        envs = make_vec_env("blindtrial.gym:Blindtrial-v0", 3, seed=seed, env_kwargs=arguments)
        assert len({*envs.reset()[:, 1], *envs.reset()[:, 1]}) == 6


@pytest.mark.parametrize("file", [SHIFTED, doors()])
def test_our_vec_env_steps_as_sb3s_own_vector_of_single_ones(sb3, file):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

    ours = blindtrial.make_sb3_vec(file, num_envs=4, seed=3)
    theirs = VecMonitor(DummyVecEnv([partial(blindtrial.make, file)] * 4))
    theirs.seed(3)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    truncated = set()
    for actions in np.random.default_rng(0).integers(3, size=(30, 4)):
        got, expected = ours.step(actions), theirs.step(actions)
        for info in got[3] + expected[3]:
            if "episode" in info:
                del info["episode"]["t"]
                truncated.add(info["TimeLimit.truncated"])
        np.testing.assert_equal(got, expected)
        np.testing.assert_equal(ours.unwrapped.reset_infos, theirs.unwrapped.reset_infos)
        np.testing.assert_equal(ours.env_method("action_masks"), theirs.env_method("action_masks"))
    assert truncated == {True, False}


def test_ppo_trains_on_a_servers_practice_stage(sb3, server):
    file = car_competition({"max_episode_steps": 5, "theta": AT_REST["tasks"][0]["theta"]})
    team = server.team(server.create(file))
    envs = blindtrial.make_sb3_vec(team.slug, num_envs=4, url=server.url, token=team.token)
    with closing(envs):
        model = sb3.PPO("MlpPolicy", envs, **BRIEF).learn(64)
    assert [(own["r"], own["l"]) for own in model.ep_info_buffer] == [(-5, 5)] * 12


def test_hidden_bounds_on_actions_come_with_advice_that_works(sb3, hosting, server, tmp_path):
    (tmp_path / "swing.py").write_text(
        "from gymnasium.envs.classic_control import PendulumEnv\nclass Swing(PendulumEnv): ..."
    )
    task = PENDULUM | {"domain": "gym:swing:Swing", "runtime": {"files": ["swing.py"]}}
    task["theta"] = {"max_torque": {"uniform": [3.0, 6.0]}}
    file = tmp_path / "swing.toml"
    file.write_text(tomli_w.dumps(car_competition(tasks=[task], practice={"thetas": 1})))
    with blindtrial.Client(server.url, server.admin_token) as organizer:
        team = server.team(organizer.create(file)["slug"])
    with pytest.warns(UserWarning, match=r"no finite bounds.*envs\.action_space = "):
        envs = blindtrial.make_sb3_vec(team.slug, num_envs=2, url=server.url, token=team.token)
    with closing(envs):
        envs.action_space = Box(-10, 10, envs.action_space.shape)
        model = sb3.PPO("MlpPolicy", envs, **BRIEF).learn(16)
    assert team.run(model, "practice").failures == {"swing": {}}


def test_the_wrong_vector_names_the_right_one(sb3):
    with pytest.raises(ValueError, match=r"needs blindtrial\.make_sb3_vec"):
        sb3.PPO("MlpPolicy", blindtrial.make_vec(car(), num_envs=2))


def test_only_make_sb3_vec_imports_pytorch(tmp_path):
    script = (
        "import sys; from blindtrial import *\n"
        "make_vec(sys.argv[1]).reset(); evaluate(sys.argv[1], 'random', lanes=1)\n"
        "print('torch' in sys.modules)"
    )
    assert command("python", "-c", script, save(car(), tmp_path / "car.toml")).stdout == "False\n"


def test_a_cnn_trains_on_atari_and_plays(sb3):
    task = {"name": "breakout", "domain": "gym:ale_py:ALE/Breakout-v5", "episodes": 1}
    file = of_one(task | {"max_episode_steps": 12}, lanes=1)
    small = {"features_extractor_kwargs": {"features_dim": 16}}
    with closing(blindtrial.make_sb3_vec(file, num_envs=1)) as envs:
        model = sb3.PPO("CnnPolicy", envs, policy_kwargs=small, **BRIEF | {"batch_size": 8})
        before = model.policy.parameters_to_vector()
        assert (model.learn(24).policy.parameters_to_vector() != before).any()
    assert np.isfinite(scores(file, model)).all()


def test_a_masked_multi_input_policy_trains_and_plays_without_a_forbidden_action(contrib):
    envs = blindtrial.make_sb3_vec(doors(), num_envs=4)
    model = contrib.MaskablePPO("MultiInputPolicy", envs, **BRIEF).learn(96)
    assert min(own["r"] for own in model.ep_info_buffer) >= 0

    def by_hand(observation, info):
        return model.predict(observation, deterministic=True, action_masks=info["action_mask"])[0]

    def train(env, seed):
        return contrib.MaskablePPO("MultiInputPolicy", env, **BRIEF | {"batch_size": 8}).learn(8)

    played = scores(doors(), model, lanes=5)
    assert played == scores(doors(), by_hand, lanes=5) and min(played) >= 0
    assert min(scores(doors(episodes=8), train, lanes=1)) >= 0


def test_a_recurrent_model_remembers_within_its_own_lanes_episode(contrib):
    file, small = of_one(PENDULUM, lanes=3), {"lstm_hidden_size": 8}
    envs = blindtrial.make_sb3_vec(file, num_envs=2)
    model = contrib.RecurrentPPO("MlpLstmPolicy", envs, policy_kwargs=small, **BRIEF).learn(16)

    class ByHand:
        def __init__(self, task, seed):
            pass

        def start(self, observation):
            self.state = None
            return self.step(0, observation)

        def step(self, reward, observation):
            action, self.state = model.predict(observation, self.state, deterministic=True)
            return action

    played = scores(file, model)
    assert played == scores(file, ByHand)
    assert played[:1] == scores(file, lambda env, seed: model, lanes=1)
    forgetful = lambda seen: model.predict(seen, deterministic=True)[0]  # noqa: E731
    assert played[:1] != scores(file, forgetful, lanes=1)


class Spaces(gymnasium.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space


NUMBERS, TORQUES = Box(-3, 3, (11,)), Box(-1, 1, (3,))
MIXED = Dict(numbers=NUMBERS, picture=Box(0, 255, (40, 44, 3), np.uint8), label=Discrete(4))


@pytest.mark.parametrize(
    ("algorithm", "seen", "actions"),
    [
        ("PPO", NUMBERS, TORQUES),
        ("PPO", MIXED, TORQUES),
        ("PPO", Discrete(5), MultiDiscrete([2, 3])),
        ("A2C", MultiBinary(3), MultiBinary(3)),
        ("SAC", NUMBERS, TORQUES),
        ("TD3", NUMBERS, TORQUES),
        ("DQN", NUMBERS, Discrete(3)),
    ],
)
def test_a_batch_gives_each_lane_the_very_action_that_it_gets_alone(sb3, algorithm, seen, actions):
    small = {} if algorithm in ("PPO", "A2C") else {"buffer_size": 1}
    policy = "MultiInputPolicy" if seen is MIXED else "MlpPolicy"
    model = getattr(sb3, algorithm)(policy, Spaces(seen, actions), seed=0, **small)
    seen.seed(0)
    observations, predictor = [seen.sample() for _ in range(37)], Predictor(model, actions)
    together = predictor.batch(observations, [{}] * 37)
    alone = [predictor.alone(own, {}, None, True)[0] for own in observations]
    np.testing.assert_array_equal(together, alone, strict=True)
    plain = [model.predict(own, deterministic=True)[0] for own in observations]
    np.testing.assert_allclose(together, plain, atol=1e-6)


def test_what_could_mix_rows_is_asked_lane_by_lane(sb3):
    from stable_baselines3.common.torch_layers import FlattenExtractor

    class Centred(FlattenExtractor):
        def forward(self, observations):
            return observations - observations.mean(0)

    for options in ({"policy_kwargs": {"features_extractor_class": Centred}}, {"use_sde": True}):
        model = sb3.PPO("MlpPolicy", Spaces(NUMBERS, TORQUES), **options)
        predictor, seen = Predictor(model, TORQUES), NUMBERS.sample()
        assert predictor.batch([seen, seen], [{}, {}]) is None
        expected = model.predict(seen, deterministic=True)[0]
        np.testing.assert_array_equal(predictor.alone(seen, {}, None, True)[0], expected)


def test_a_saved_model_scores_the_same_by_every_route(sb3, server, tmp_path, caplog):
    import torch

    real_sandbox()
    file = of_one(PENDULUM, lanes=2) | {"slug": "saved-model"}
    model = sb3.PPO("MlpPolicy", blindtrial.make_sb3_vec(file, num_envs=2), **BRIEF).learn(16)
    (tmp_path / "entry").mkdir()
    model.save(tmp_path / "entry/model.zip")
    source = (
        "from pathlib import Path\nfrom stable_baselines3 import PPO\n"
        "model = PPO.load(Path(__file__).with_name('model.zip'))"
    )
    write_files(tmp_path / "entry", {"agent.py": source, "agent.toml": 'agent = "agent.py:model"'})
    team = server.team(server.create(file))
    stage = {"stage": "validation", "secret": server.secret(team.slug)}
    torch.set_num_threads(2)
    with caplog.at_level(logging.WARNING):
        local = scores(file, model, lanes=16, **stage)[:2]
        assert scores(file, f"{tmp_path}/entry/agent.py:model", lanes=1, **stage) == local[:1]
        assert team.run(model).scores["swing"].tolist() == local
    assert not caplog.records, "the twins must find nothing shared"
    assert torch.get_num_threads() == 2
    torch.set_num_threads(1)
    draw = Draw(read_competition(file), bytes.fromhex(stage["secret"]), "validation")
    hosted = play_lane(real_sandbox(), unpacked(tmp_path / "entry", tmp_path), draw, "swing", 1)
    assert hosted.outcome.trial_scores.tolist() == [local[1:]]


def test_a_journal_tells_a_model_from_the_same_one_trained_further(sb3, tmp_path):
    file = of_one(PENDULUM, lanes=1)
    model = sb3.PPO("MlpPolicy", blindtrial.make_sb3_vec(file, num_envs=2), **BRIEF)
    before = scores(file, model, journal=tmp_path)
    assert scores(file, model, journal=tmp_path) == before and len([*tmp_path.iterdir()]) == 1
    assert scores(file, model.learn(16), journal=tmp_path) == scores(file, model) != before


def pole(steps):
    file = read_structure(ROOT / "examples/pole.toml") | {"slug": f"pole-{steps}"}
    file["tasks"][0]["steps"], file["validation"]["lanes"] = steps, 2
    return file


def test_the_example_trains_at_home(sb3, capsys):
    file = pole(5)
    file["tasks"][0]["max_episode_steps"] = 5
    runpy.run_path(EXAMPLE)["main"](file, 1024)
    assert "PPO" in capsys.readouterr().out


def test_ppo_learns_in_its_lane(sb3):
    [learned] = scores(pole(3000), f"{EXAMPLE}:train", lanes=1)
    assert learned > 2 * scores(pole(3000), "random", lanes=1)[0]


def test_ppo_trains_through_a_server_as_its_lane_does_alone(sb3, server):
    file, params = pole(70), {"n_steps": 64}
    file["tasks"][0] |= {"probes": {"episodes": 1}, "max_episode_steps": 50}
    team = server.team(server.create(file))
    remote = team.run(f"{EXAMPLE}:train", params=params).scores["pole"]
    stage = {"stage": "validation", "secret": server.secret(team.slug)}
    assert scores(file, f"{EXAMPLE}:train", lanes=1, params=params, **stage) == [remote[0]]
