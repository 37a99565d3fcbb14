"""Can a methodology tell an adaptable agent from a fitted one? See docs/study-overfitting.md."""

import hashlib
from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Any

import blindtrial
from studies import common
from studies.common import Competition, Study, announced, number, table
from studies.figures import panels
from studies.overfitting.methods import ENVIRONMENTS, METHODS, Selection, competition, scored, tuned
from studies.overfitting.primed import Primed

Results = Mapping[str, blindtrial.Result]

FILES = ("single", "generalized")
SELECTIONS: tuple[Selection, ...] = ("mean", "copeland")
SECRET = hashlib.sha256(b"uncertainty overfitting").hexdigest()


def three_methods(study: Study) -> Iterator[str]:
    rows, by_mean = [], {}
    for file, environment in product(FILES, ENVIRONMENTS):
        if (file, environment) == ("single", "Union"):
            continue  # it would be three environments
        chosen = competition(study, file, environment)
        with announced(f"Tuning to {file} {environment.lower()}"):
            picks = {
                by: {method: tuned(study, file, environment, method, by) for method in METHODS}
                for by in SELECTIONS
            }
        same = picks["mean"] == picks["copeland"]
        for by in SELECTIONS[: 1 if same else 2]:
            with announced(f"Scoring on {file} {environment.lower()}"):
                results = {m: scored(study, chosen, METHODS[m], **picks[by][m]) for m in METHODS}
            cells = _compared(results)
            for place, params in enumerate(picks[by].values()):
                cells[place] += f" ({_spelled(params)})"
            rows.append([f"{environment}, {file}", "either" if same else by, *cells])
            by_mean.setdefault((environment, file), results)
    _draw(study, by_mean)
    header = ["Environment", "Selected by", *METHODS, "By mean", "By sign test"]
    yield table("Three tile coders, with their tuned α, ε and tiles", header, rows)


def extreme(study: Study) -> Iterator[str]:
    rows = []
    for file in FILES:
        chosen = competition(study, file)
        params = tuned(study, file, "Mountain car", "Adaptive", "mean")
        with announced(f"The extreme case on {file} mountain car"):
            results = {
                "Primed": scored(study, chosen, Primed),
                "Adaptive": scored(study, chosen, METHODS["Adaptive"], **params),
            }
        rows.append([f"Mountain car, {file}", *_compared(results)])
    header = ["Environment", "Primed", "Adaptive", "By mean", "By sign test"]
    yield table("The extreme case", header, rows)


def uncertainty(study: Study) -> Iterator[str]:
    adaptable = tuned(study, "generalized", "Mountain car", "Adaptive", "mean")
    rows = []
    for methodology in ("open", "secret", "meta"):
        chosen = competition(study, methodology)
        with announced(f"Uncertainty overfitting under {methodology}"):
            practised = {
                wiring: _stage(study, chosen, "practice", Primed, reversed_sensors=wiring)
                for wiring in product((False, True), repeat=2)
            }
            best = max(practised, key=lambda wiring: practised[wiring].scores["car"].mean())
            results = {
                "Fitted": _stage(study, chosen, "test", Primed, reversed_sensors=(False, False)),
                "Refitted": _stage(study, chosen, "test", Primed, reversed_sensors=best),
                "Adaptive": _stage(study, chosen, "test", METHODS["Adaptive"], **adaptable),
            }
        rows.append([f"`{methodology}`", *_compared(results)])
    header = ["Methodology", "Fitted", "Refitted", "Adaptive", "By mean", "By sign test"]
    yield table("Uncertainty overfitting", header, rows)


def _stage(
    study: Study, chosen: Competition, stage: str, agent: Any, **params: Any
) -> blindtrial.Result:
    """The lanes that a server with this secret would play."""
    lanes = study.lanes(chosen[stage]["thetas" if stage == "practice" else "lanes"])
    return study.evaluate(chosen, agent, params=params, lanes=lanes, stage=stage, secret=SECRET)


def _compared(results: Results) -> list[str]:
    """Each agent's mean, then who beats whom by a paired t-test and by the sign test.

    Both are corrected for the number of pairs, by Holm's method.
    """
    pooled = {
        name: [[score] for scores in result.scores.values() for score in scores]
        for name, result in results.items()
    }
    curves = blindtrial.compare_curves(pooled)
    means = {agent["name"]: agent["final"] for agent in curves["agents"]}
    by_mean = {frozenset((pair["a"], pair["b"])): pair["better"][0] for pair in curves["pairs"]}
    by_sign = {
        frozenset((pair["a"], pair["b"])): pair["a" if pair["wins"] > pair["losses"] else "b"]
        for pair in blindtrial.compare(results)["pairs"]
        if pair["significant"]
    }
    orders = [
        ", ".join(
            f"{a[0]} {({a: '>', b: '<'}).get(winners.get(frozenset((a, b))), '≈')} {b[0]}"
            for a, b in combinations(results, 2)
        )
        for winners in (by_mean, by_sign)
    ]
    return [number(means[name], 0) for name in results] + orders


def _spelled(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{params[name]:g}" for name in ("alpha", "epsilon", "tiles"))


def _draw(study: Study, results: Mapping[tuple[str, str], Results]) -> None:
    alone = {name: tasks[0] for name, tasks in ENVIRONMENTS.items() if len(tasks) == 1}
    for file in FILES:
        with panels(study.out / f"{file}.png", len(alone)) as row:
            for axes, (environment, task) in zip(row, alone.items(), strict=True):
                for method, result in results[environment, file].items():
                    x, y = result.curves[task]
                    dashes = "--" if method == "Cheater" else "-"  # it may lie on the Baseline
                    axes.plot(x, y.mean(axis=0), dashes, label=method)
                axes.set(title=f"{environment}, {file}", xlabel="Episode", ylabel="Mean return")
            row[0].legend()


PARTS = {"methods": three_methods, "extreme": extreme, "uncertainty": uncertainty}


def sections(study: Study) -> list[str]:
    return [text for part in study.parts for text in PARTS[part](study)]


if __name__ == "__main__":
    common.run(__package__, __doc__, list(PARTS), sections)
