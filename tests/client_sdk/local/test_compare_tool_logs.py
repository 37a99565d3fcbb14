"""Logs that the real tools wrote. The tools import torch, so each test imports its own."""

import gymnasium
import numpy as np
import pytest

from blindtrial import InputError, compare, compare_curves
from blindtrial._local.compare_sources import collect
from blindtrial_eval.tables.logs.events import read_scalars
from blindtrial_eval.tables.options import TableOptions
from tests.support.rankings import column, counts

pytestmark = pytest.mark.pinned

LEVELS = {"ppo": 10, "dqn": 1}
SEEDS = 0, 1, 2


class Paying(gymnasium.Env):
    """Episodes take five steps, and the nth pays `level + n`."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, level):
        self.pay, self.steps = level, 0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.steps += 1
        ends = self.steps % 5 == 0
        self.pay += ends
        return 0, float(self.pay * ends), ends, False, {}


def each_run(folder):
    for agent, level in LEVELS.items():
        for seed in SEEDS:
            yield folder / agent / f"seed{seed}", level + seed


def agents(folder):
    return [folder / agent for agent in LEVELS]


def test_monitor_logs(tmp_path):
    from stable_baselines3.common.monitor import Monitor

    for folder, level in each_run(tmp_path):
        with Monitor(Paying(level), str(folder)) as env:
            for _ in range(20):
                env.reset()
                for _ in range(5):
                    env.step(0)
    board = compare(agents(tmp_path))
    # The last tenth of 100 steps holds episodes 19 and 20.
    assert column(board, "mean") == {"ppo": 30.5, "dqn": 21.5}
    assert (board["test"], counts(board, "ppo", "dqn")) == ("mann-whitney", (9, 0, 0))
    assert board["reading"] == (
        "Read 2 agents (dqn and ppo). The unit is the run (3 each). "
        "Scores: r in monitor logs, averaged over the last 10% of the way to step 100."
    )


def test_the_monitors_of_a_vector_environment_are_one_run(tmp_path):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.monitor import load_results
    from stable_baselines3.common.results_plotter import ts2xy

    for folder, level in each_run(tmp_path):
        envs = make_vec_env(Paying, 3, monitor_dir=str(folder), env_kwargs={"level": level})
        envs.reset()
        for _ in range(20):
            envs.step([0, 0, 0])
        envs.close()
    curves = collect(agents(tmp_path), TableOptions()).runs().curves["ppo"][""]
    x, y = ts2xy(load_results(str(tmp_path / "ppo/seed0")), "timesteps")
    assert curves.y.shape == (3, 12)
    assert (curves.x.tolist(), curves.y[0].tolist()) == (x.tolist(), y.tolist())
    assert counts(compare(agents(tmp_path), run_is="file"), "ppo", "dqn") == (81, 0, 0)


def test_the_loggers_progress_and_events_agree_and_count_once(tmp_path):
    from stable_baselines3.common.logger import configure

    for folder, level in each_run(tmp_path):
        logger = configure(str(folder), ["csv", "tensorboard"])
        for step in range(100, 1001, 100):
            logger.record("time/total_timesteps", step, exclude="tensorboard")
            logger.record("rollout/ep_len_mean", 500)
            logger.record("rollout/ep_rew_mean", level + step / 100 if step > 100 else np.nan)
            if step > 300:
                logger.record("train/loss", -level)
            logger.dump(step)
        logger.close()
    for files, tool in (None, "progress.csv"), ("*tfevents*", "TensorBoard event files"):
        board = compare(agents(tmp_path), files=files)
        assert column(board, "mean") == {"ppo": 21, "dqn": 12}
        assert counts(board, "ppo", "dqn") == (9, 0, 0)
        assert f"rollout/ep_rew_mean in {tool}" in board["reading"]
    curves = compare_curves(agents(tmp_path), score_column="train/loss")
    assert curves["checkpoints"] == list(range(400, 1001, 100))
    assert (curves["test"], curves["agents"][0]["final"]) == ("Welch t", -2)
    with pytest.raises(InputError, match="did you mean 'train/loss'"):
        compare(agents(tmp_path), score_column="train/los")


class Untrained:
    """As much of a model as `EvalCallback` needs."""

    def __init__(self, env):
        from stable_baselines3.common.logger import configure

        self.num_timesteps, self.logger = 0, configure(format_strings=[""])
        self.get_env, self.get_vec_normalize_env = lambda: env, lambda: None

    def predict(self, observation, **options):
        return [0], None


def test_evaluations_are_scored_at_the_end_not_at_their_best(tmp_path):
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.env_util import make_vec_env

    for folder, level in each_run(tmp_path):
        env = make_vec_env(Paying, env_kwargs={"level": 0})
        callback = EvalCallback(env, n_eval_episodes=2, eval_freq=1, log_path=folder, verbose=0)
        callback.init_callback(model := Untrained(env))
        for step, pay in (100, 1000 / level), (200, level):
            model.num_timesteps, env.envs[0].unwrapped.pay = step, pay
            callback.on_step()
    assert column(compare(agents(tmp_path)), "mean") == {"ppo": 12.5, "dqn": 3.5}


@pytest.fixture
def events(tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path) as writer:
        for step in 0, 7, 2**40:
            writer.add_scalar("reward", step / 3, step)
            writer.add_scalar("précis", 0.1, step, new_style=True, double_precision=True)
            writer.add_histogram("weights", np.arange(5), step)
            writer.add_text("remark", "no number", step)
    [path] = tmp_path.iterdir()
    return path


def test_scalars_are_those_that_tensorboard_reads(events, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.summary import Writer

    theirs = EventAccumulator(str(events)).Reload().Scalars("reward")
    assert read_scalars(events) == {
        "reward": [(own.step, own.value) for own in theirs],
        "précis": [(0, 0.1), (7, 0.1), (2**40, 0.1)],
    }
    writer = Writer(str(tmp_path / "own"))
    writer.add_scalar("return", -2.5, 3)
    writer.close()
    assert read_scalars(next((tmp_path / "own").iterdir())) == {"return": [(3, -2.5)]}


def test_an_event_file_may_be_cut_short_but_not_damaged(events):
    whole = events.read_bytes()
    events.write_bytes(whole[: whole.rindex(b"reward") + 8])
    assert [step for step, _ in read_scalars(events)["reward"]] == [0, 7]
    events.write_bytes(whole.replace(b"reward", b"rewarc"))
    with pytest.raises(InputError, match="damaged event file"):
        read_scalars(events)


@pytest.mark.parametrize("restart", [30, 10])
def test_a_resumed_run_is_one_run_and_a_second_start_is_asked_about(tmp_path, restart):
    from torch.utils.tensorboard import SummaryWriter

    for folder, level in each_run(tmp_path):
        for part, (start, pay) in enumerate([(10, 99), (restart, level)]):
            with SummaryWriter(folder, filename_suffix=f".{part}") as writer:
                for step in range(start, 51, 10):
                    writer.add_scalar("reward", pay, step)
            [written] = folder.glob(f"*.{part}")
            written.rename(folder / f"events.out.tfevents.{part}")
    if restart == 10:
        with pytest.raises(InputError, match=r"(?s)start again.*--run-is file"):
            compare(agents(tmp_path))
    else:
        assert compare_curves(agents(tmp_path))["agents"][0]["means"] == [99, 99, 2, 2, 2]
