"""Does PPO overfit the thetas that it trains on? See docs/study-ppo-thetas.md.

Each training seed draws four thetas from G, and trains three times with one budget: on the first,
on all four, and on a new draw in every episode. Each model is then scored, frozen, on hidden lanes
of G, which are the same for a seed's three models and new for each seed.

The trials are the training seeds. The claim is the sign test between the arms' mean hidden scores,
paired by seed, at 5% with Holm's correction. Scores on the training thetas are only described.
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import blindtrial
from studies import common
from studies.common import Competition, Study, announced, number, table

G = common.read(Path(__file__).with_name("acrobot.toml"))
TASK = G["tasks"][0]
# How many thetas each arm trains on. G has no end of them.
ARMS = {"One theta": 1, "Four thetas": 4, "G": None}
SEEDS = 10
STEPS = {"full": 65_536, "quick": 8_192, "tiny": 256}
ENVS, ROLLOUT, OBSERVED = 32, 128, 4
OWN_EPISODES = 20


def draw_theta(generator: np.random.Generator) -> dict[str, Any]:
    theta = {}
    for name, distribution in TASK["theta"].items():
        [(kind, bounds)] = distribution.items()
        size = OBSERVED if name.startswith("observation_") else None
        if kind == "log_uniform":
            theta[name] = np.exp(generator.uniform(*np.log(bounds), size)).tolist()
        else:
            theta[name] = np.asarray(generator.uniform(*bounds, size)).tolist()
    return theta


def training_set(seed: int, count: int | None) -> Competition:
    if count is None:
        return G
    generator = np.random.default_rng(seed)
    task = {key: value for key, value in TASK.items() if key != "theta"}
    task |= {"table": [draw_theta(generator) for _ in range(count)], "score": "per_episode"}
    return G | {"tasks": [task | {"episodes": OWN_EPISODES // count}]}


def trial(study: Study, seed: int, count: int | None) -> dict[str, float]:
    """A model's mean return on hidden lanes, and on the thetas that it trained on."""
    own, steps = training_set(seed, count), STEPS[study.size]
    envs = VecNormalize(blindtrial.make_sb3_vec(own, num_envs=ENVS, seed=seed), norm_obs=False)
    settings: dict[str, Any] = {"n_epochs": 4, "batch_size": 256, "learning_rate": 1e-3}
    rollout = min(ROLLOUT, steps // ENVS)
    model = PPO("MlpPolicy", envs, n_steps=rollout, seed=seed, device="cpu", **settings)
    model.learn(steps)
    envs.close()

    def mean_return(competition: Competition, **options: Any) -> float:
        tasks = [study.shrink(competition["tasks"][0], quick=5, tiny=20)]
        small = competition | {"tasks": tasks}
        result = blindtrial.evaluate(small, model, progress=False, **options)
        return float(result.scores["acrobot"].mean())

    secret = hashlib.sha256(f"hidden lanes {seed}".encode()).hexdigest()
    hidden = mean_return(G, stage="test", secret=secret, lanes=study.lanes(G["test"]["lanes"]))
    return {"hidden": hidden, "own": mean_return(own) if count else hidden}


def kept_trial(study: Study, seed: int, arm: str) -> dict[str, float]:
    path = study.out / "journal" / f"{ARMS[arm] or 'G'}-{seed}.json"
    if not path.exists():
        with announced(f"{arm}, seed {seed}"):
            scores = trial(study, seed, ARMS[arm])
        path.parent.mkdir(exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(scores))
        path.with_suffix(".part").replace(path)
    return dict(json.loads(path.read_text()))


def sections(study: Study) -> Iterator[str]:
    torch.set_num_threads(1)
    seeds = range(study.lanes(SEEDS))
    trials = [{arm: kept_trial(study, seed, arm) for arm in ARMS} for seed in seeds]
    own, hidden = (
        {arm: [each[arm][where] for each in trials] for arm in ARMS} for where in ("own", "hidden")
    )
    rows = [
        [arm, *map(number, (fmean(own[arm]), fmean(scores), min(scores), max(scores)))]
        for arm, scores in hidden.items()
    ]
    header = ["Trained on", "On its own thetas", "On hidden lanes", "Worst seed", "Best seed"]
    yield table("Mean return", header, rows)
    rows = [
        [
            pair["a"],
            pair["b"],
            f"{pair['wins']} to {pair['losses']}",
            f"{pair['p_holm']:.2g}",
            "yes" if pair["significant"] else "no",
        ]
        for pair in blindtrial.compare(hidden)["pairs"]
    ]
    yield table("On hidden lanes", ["Ahead", "Behind", "Seeds won", "Holm p", "Separated"], rows)


if __name__ == "__main__":
    common.run(__package__, __doc__, ["thetas"], sections)
