"""`blindtrial film`, and the frames of a keepaway episode."""

import gc
import json
import sys
from itertools import pairwise

import gymnasium
import gymnasium.envs.classic_control
import numpy as np
import pytest
import tomli_w
from PIL import Image
from typer.testing import CliRunner

import blindtrial
from blindtrial._cli import app
from blindtrial._local.film import _actions, film_agent
from blindtrial_envs.drawing.film import ARTISTS, film_episode
from blindtrial_envs.drawing.shapes import Circle
from blindtrial_envs.errors import AgentError, InputError
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.play.players import make_player
from blindtrial_eval.spec.draws import Draw, local_secret
from tests.support.lanes import competition, structure
from tests.support.videos import pictures_in


def film(folder, source, *arguments):
    (folder / "file.toml").write_text(tomli_w.dumps(source))
    words = ["film", folder / "file.toml", "--out", folder / "out.gif", "--json", *arguments]
    return json.loads(CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False).stdout)


def discs(frame, role):
    found = [x.centre for x in frame.shapes if isinstance(x, Circle) and x.role == role]
    return np.array([complex(*centre) for centre in found])


def keepaway_film(domain="keepaway", lane=0, episode=0, **task):
    made, agent = competition(domain, **task), find_agent("keepaway-hand-coded")
    lanes = Draw(made, local_secret(0), "local").open(made.tasks[0], [lane])
    player = make_player(agent, made.public_task(made.tasks[0]), [0])
    return film_episode(lanes, _actions(agent, player, lanes), episode)


@pytest.mark.parametrize("domain", ARTISTS)
def test_every_domain_with_an_artist_gives_a_gif_that_moves(domain, tmp_path):
    told = film(tmp_path, structure(domain, max_episode_steps=4), "random")
    with Image.open(tmp_path / "out.gif") as gif:
        first = np.array(gif.convert("L"))[:-24]
        gif.seek(gif.n_frames - 1)
        assert (first != np.array(gif.convert("L"))[:-24]).any()
        assert gif.n_frames == told["frames"]


def test_a_video_shows_what_the_environment_renders(tmp_path):
    source = structure("gym:Pendulum-v1", episodes=2, max_episode_steps=6, theta={"start": "fixed"})
    (tmp_path / "spin.py").write_text("def agent(observation): return [2.0]")
    out = tmp_path / "out.mp4"
    told = film(tmp_path, source, f"{tmp_path}/spin.py", "--episode=last", "--out", out)
    pictures, seconds = pictures_in(out)
    assert (told["episode"], told["frames"], len(pictures)) == (2, 7, 7)
    assert seconds == pytest.approx(7 / 30, abs=0.01)
    with gymnasium.make("Pendulum-v1", render_mode="rgb_array") as env:
        env.reset(seed=0)
        first = env.render().astype(int)
        total = sum(env.step(np.float32([2]))[1] for _ in range(6))
        last = env.render().astype(int)
    assert told["return"] == pytest.approx(total)
    # The codec loses a little, but far less than the pendulum has moved.
    for picture, expected in ((pictures[0], first), (pictures[-1], last)):
        assert (abs(picture - expected) > 100).sum() < (abs(first - last) > 100).sum() / 20


def test_quick_steps_are_not_all_rendered_but_play_in_real_time(tmp_path, monkeypatch):
    monkeypatch.setitem(gymnasium.envs.classic_control.CartPoleEnv.metadata, "render_fps", 90)
    source = structure("gym:CartPole-v0", max_episode_steps=7, kwargs={"sutton_barto_reward": True})
    told = film(tmp_path, source, "random", "--out", tmp_path / "out.mp4")
    assert (told["steps"], told["frames"], told["cut"]) == (7, 4, False)  # steps 0, 3, 6 and 7
    assert pictures_in(tmp_path / "out.mp4")[1] == pytest.approx(4 / 30, abs=0.01)


def test_the_episode_is_the_one_that_evaluate_scores(tmp_path):
    source = structure("keepaway", episodes=3, score="final", probes={"episodes": 1})
    told = film(tmp_path, source, "keepaway-hold", "--episode", "Last", "--lane=2", "--seed=5")
    scores = blindtrial.evaluate(source, "keepaway-hold", lanes=3, seed=5).scores["task"]
    assert (told["episode"], told["probe"], told["return"]) == (4, True, scores[2])


@pytest.mark.parametrize("episode", [0, 1, 2])
def test_every_cycle_is_a_frame_and_nothing_jumps_between_them(episode):
    made = keepaway_film(episode=episode, probes={"episodes": 1}, theta={"action_noise": 0.2})
    assert len(made.frames) == round(10 * made.episode.reward) + 1 > made.episode.steps + 1
    for before, after in pairwise(made.frames):
        assert abs(discs(after, "detail") - discs(before, "detail")).max() < 2.7 * 1.1
        for role in ("agent", "rival"):
            assert abs(discs(after, role) - discs(before, role)).max() < 1.5


def test_the_first_frame_is_the_line_up():
    for lane in range(10):
        start = keepaway_film("keepaway-5v4", lane, max_episode_steps=1).frames[0]
        assert discs(start, "detail") == [-11 - 11j]
        for middle, reach, role, count in [
            (-13.5 - 13.5j, 1.5, "agent", 1),
            (13.5 - 13.5j, 1.5, "agent", 1),
            (13.5 + 13.5j, 1.5, "agent", 1),
            (0, 1, "agent", 2),
            (-13.5 + 13.5j, 1.5, "rival", 4),
        ]:
            offsets = discs(start, role) - middle
            assert sum(np.maximum(abs(offsets.real), abs(offsets.imag)) <= reach) == count


@pytest.mark.parametrize(
    ("domain", "arguments", "complaint"),
    [
        ("gym:tests.support.workshop:Workshop", [], 'has no "rgb_array"'),
        ("mountain-car", ["--episode=0"], "a number from 1, or last"),
        ("mountain-car", ["--episode=3"], "first 2 episodes"),
        ("mountain-car", ["--lane=-1"], "lane must be"),
        ("mountain-car", ["--task=tusk"], "did you mean 'task'"),
        ("mountain-car", ["--out=film.png"], "such as episode.gif"),
        ("mountain-car", ["--out=no/such/film.gif"], "no folder"),
    ],
)
def test_what_cannot_be_filmed_is_refused(domain, arguments, complaint, tmp_path):
    with pytest.raises(InputError, match=complaint):
        film(tmp_path, structure(domain, max_episode_steps=3), "random", *arguments)
    assert not (tmp_path / "out.gif").exists()


def test_an_agent_that_fails_is_named_with_its_fault(tmp_path):
    with pytest.raises(AgentError, match=r"step 0.*unknown action 7"):
        agent = find_agent(lambda _: 7)
        film_agent(competition(), agent, None, tmp_path / "a.gif", lane=0, episode=0, seed=0)


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (ModuleNotFoundError("No module named 'pygame'", name="pygame"), "it needs pygame-ce"),
        (ImportError("Unable to load OpenGL library"), "apt install libegl1"),
    ],
)
def test_a_machine_that_cannot_render_is_told_what_to_install(fault, advice, tmp_path, monkeypatch):
    def render(env):
        raise fault

    monkeypatch.setattr(gymnasium.envs.classic_control.CartPoleEnv, "render", render)
    with pytest.raises(InputError, match=advice):
        film(tmp_path, structure("gym:CartPole-v1", max_episode_steps=3), "random")
    assert not (tmp_path / "out.gif").exists()


def test_a_viewer_that_was_left_half_built_adds_no_traceback(tmp_path, monkeypatch):
    class Viewer:  # as Gymnasium's for MuJoCo
        def __init__(self):
            raise ImportError("Unable to load OpenGL library")

        def __del__(self):
            self.opengl_context.free()

    printed = []
    monkeypatch.setattr(sys, "unraisablehook", printed.append)
    monkeypatch.setattr(gymnasium.envs.classic_control.CartPoleEnv, "render", lambda _: Viewer())
    with pytest.raises(InputError, match="apt install libegl1"):
        film(tmp_path, structure("gym:CartPole-v1", max_episode_steps=3), "random")
    gc.collect()
    assert not printed
