"""Needs the extra `sb3`. PyTorch is too heavy for the default tests, so elsewhere this skips."""

from contextlib import closing

import pytest

import blindtrial
from blindtrial_eval.spec.reading import read_structure
from tests.support.shared import ROOT

pytest.importorskip("stable_baselines3")

PPO = f"{ROOT}/examples/sb3_ppo.py:train"


def pole(steps, lanes):
    file = read_structure(ROOT / "examples/pole.toml")
    file["tasks"][0]["steps"], file["validation"]["lanes"] = steps, lanes
    return file | {"slug": f"pole-{steps}"}


def test_sb3s_checker_passes_on_a_file_and_on_a_server(server):
    from stable_baselines3.common.env_checker import check_env

    team = server.team(server.create())
    check_env(blindtrial.make(ROOT / "examples/car.toml"))
    with closing(blindtrial.make(team.slug, url=server.url, token=team.token)) as env:
        check_env(env)


# Gymnasium warns as Stable-Baselines3 first asks for pictures.
@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_make_vec_env_takes_the_id_and_trains_past_the_budget():
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    arguments = {"competition": pole(100, 1)}
    envs = make_vec_env("blindtrial.gym:Blindtrial-v0", 2, seed=0, env_kwargs=arguments)
    model = PPO("MlpPolicy", envs, n_steps=256).learn(512)
    assert sum(episode["l"] for episode in model.ep_info_buffer) > 200


def test_ppo_learns_through_a_server_and_each_lane_is_on_its_own(server):
    file = pole(3000, 2)
    team = server.team(server.create(file))
    learned = team.run(PPO).scores["pole"]
    assert (learned > 2 * team.run("random").scores["pole"]).all()
    alone = blindtrial.evaluate(
        file, PPO, lanes=1, stage="validation", secret=server.secret(team.slug)
    )
    assert alone.scores["pole"][0] == learned[0]
