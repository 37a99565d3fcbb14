"""How often does a board claim something false? README.md beside this file has the results.

Run: python studies/false_claims/simulate.py [--competitions N] [--seed N]
"""

import argparse
from typing import NamedTuple

import numpy as np

from blindtrial_eval.reports.summaries import rank
from blindtrial_eval.spec.criteria import Criteria, Criterion


class Setting(NamedTuple):
    """`gap` is the skill between neighbours, in units of noise: 0 makes all agents equal."""

    entries: int
    lanes: int
    trials: int = 1
    correlation: float = 0.0
    gap: float = 0.0
    rough: bool = False
    rank_by: bool = False
    constraint: bool = False

    def __str__(self) -> str:
        words = [f"{self.entries} entries", f"{self.lanes} lanes"]
        if self.trials > 1:
            words += [f"{self.trials} trials in each", f"correlation {self.correlation:g}"]
        if self.gap:
            words.append(f"gap {self.gap:g}")
        if self.rough:
            words.append("ties and failures")
        words += ["rank_by"] * self.rank_by + ["a constraint"] * self.constraint
        return ", ".join(words)


class Rates(NamedTuple):
    false_claims: float
    covered: float
    separated: float
    pooled_false_claims: float | None


SETTINGS = [
    Setting(2, 30),
    Setting(10, 100),
    Setting(10, 100, rough=True),
    Setting(2, 20, trials=25, correlation=0.0),
    Setting(2, 20, trials=25, correlation=0.05),
    Setting(2, 20, trials=25, correlation=0.2),
    Setting(2, 20, trials=25, correlation=0.5),
    Setting(10, 30, trials=10, correlation=0.2),
    Setting(10, 100, gap=0.01),
    Setting(10, 100, gap=0.3),
    Setting(10, 30, trials=10, correlation=0.2, gap=0.2),
    Setting(2, 30, rank_by=True),
    Setting(10, 100, rank_by=True),
    Setting(2, 30, constraint=True),
    Setting(10, 100, rough=True, rank_by=True, constraint=True),
    Setting(2, 20, trials=25, correlation=0.2, rank_by=True, constraint=True),
    Setting(10, 100, gap=0.3, rank_by=True, constraint=True),
]


def draw_scores(setting: Setting, random: np.random.Generator) -> np.ndarray:
    """(entries, lanes, trials), the truly best entry first."""
    entries, lanes, trials = setting.entries, setting.lanes, setting.trials
    skill = -setting.gap * np.arange(entries)[:, None, None]
    # An agent may suit one lane's G, which lifts all its trials there: the correlation.
    fit = random.normal(0, np.sqrt(setting.correlation), (entries, lanes, 1))
    luck = random.normal(0, np.sqrt(1 - setting.correlation), (entries, lanes, trials))
    scores = skill + fit + luck
    if setting.rough:
        scores = np.where(random.random((entries, lanes, 1)) < 0.1, np.nan, scores.round())
    # Each theta has a difficulty and a scale of its own, the same for every agent.
    return random.normal(0, 3, (lanes, trials)) + random.lognormal(0, 1, (lanes, trials)) * scores


def draw_metrics(setting: Setting, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Each is shaped as the scores are. A better agent succeeds more, with less effort and risk."""
    metrics = {}
    if setting.rank_by:
        metrics["success"] = (draw_scores(setting, random) > 0).astype(float)
        metrics["effort"] = -draw_scores(setting._replace(rough=False), random)
    if setting.constraint:
        metrics["risk"] = -draw_scores(setting._replace(rough=False), random)
    return metrics


def criteria_of(setting: Setting) -> Criteria:
    metrics = {"success": Criterion(), "effort": Criterion("lower")} if setting.rank_by else {}
    rank_by = tuple(metrics) or ("score",)
    if setting.constraint:
        metrics["risk"] = Criterion("lower", at_most=0.5)
    return Criteria(rank_by=rank_by, metrics=metrics)


def judge(
    setting: Setting, scores: np.ndarray, metrics: dict[str, np.ndarray]
) -> tuple[bool, bool, float]:
    """Was any claim false, did all place intervals hold, and what share of pairs was separated?"""
    equal, entries = not setting.gap, range(setting.entries)
    board = rank(
        {str(i): {"task": scores[i]} for i in entries},
        {str(i): {"task": {name: own[i] for name, own in metrics.items()}} for i in entries},
        {"task": criteria_of(setting)},
    )
    claims = [pair for pair in board["pairs"] if pair["significant"]]
    false_claim = any(
        equal or (pair["wins"] > pair["losses"]) != (int(pair["a"]) < int(pair["b"]))
        for pair in claims
    )
    covered = True
    for entry in board["entries"]:
        low, high = entry["place_interval"] or (0, 0)
        # Any order of equal agents is as true as another, so their names fix one in advance.
        covered &= low <= int(entry["name"]) + 1 <= high
    return false_claim, covered, len(claims) / len(board["pairs"])


def measure(setting: Setting, competitions: int, seed: int = 0) -> Rates:
    random = np.random.default_rng(seed)
    by_lane, pooled = [], []
    for _ in range(competitions):
        scores, metrics = draw_scores(setting, random), draw_metrics(setting, random)
        by_lane.append(judge(setting, scores, metrics))
        if setting.trials > 1:
            flat = {name: own.reshape(setting.entries, -1) for name, own in metrics.items()}
            pooled.append(judge(setting, scores.reshape(setting.entries, -1), flat)[0])
    false_claims, covered, separated = np.mean(by_lane, axis=0).tolist()
    return Rates(false_claims, covered, separated, float(np.mean(pooled)) if pooled else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--competitions", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Setting | Any false claim | If pooled | All intervals hold | Pairs separated |")
    print("|---|--:|--:|--:|--:|")
    for setting in SETTINGS:
        rates = measure(setting, options.competitions, options.seed)
        pooled = "" if rates.pooled_false_claims is None else f"{rates.pooled_false_claims:.1%}"
        cells = [f"{rates.false_claims:.1%}", pooled, f"{rates.covered:.1%}"]
        print(f"| {setting} | {' | '.join(cells)} | {rates.separated:.1%} |", flush=True)


if __name__ == "__main__":
    main()
