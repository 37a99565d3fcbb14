"""Sarsa against NEAT in mountain car and keepaway. docs/study-td-evolution.md has the method."""

import numpy as np

from studies import common
from studies.common import Study, number, table
from studies.figures import panels
from studies.td_evolution import drawing, verdicts
from studies.td_evolution.curves import Player

# The paper's Table 1: who learns faster, and who ends better.
PAPER = {
    "benchmark": ("Benchmark mountain car", "Sarsa", "tie"),
    "keepaway": ("Benchmark keepaway", "Sarsa", "NEAT"),
    "noise-0_05": ("Partially observable mountain car", "Sarsa", "NEAT"),
    "observable-keepaway": ("Fully observable keepaway", "Sarsa", "Sarsa"),
    "fixed-start": ("Deterministic mountain car", "Sarsa", "tie"),
    "deterministic-keepaway": ("Deterministic keepaway", "NEAT", "NEAT"),
}
KEEPAWAYS = {"keepaway": 9, "observable-keepaway": 12, "deterministic-keepaway": 15}


def benchmark(player: Player, study: Study) -> None:
    with panels(study.out / "figure-8.png", 1) as [axes]:
        drawing.learning(axes, "Fig. 8: benchmark", player.rivals("benchmark"))


def representations(player: Player, study: Study) -> str:
    perceptrons = [f"{kind}, {inputs} inputs" for kind in ("SLP", "MLP") for inputs in (2, 20)]
    sarsa = {"Tile coding": player.curves("benchmark", "sarsa")}
    sarsa |= {name: player.curves("benchmark", name) for name in perceptrons}
    networks = ["20 inputs, structural", "2 inputs", "2 inputs, structural"]
    neat = {"20 inputs": player.curves("benchmark", "neat")}
    neat |= {name: player.curves("benchmark", name) for name in networks}
    with panels(study.out / "figures-6-7.png", 2) as [left, right]:
        drawing.learning(left, "Fig. 6: Sarsa's approximators", sarsa)
        drawing.learning(right, "Fig. 7: NEAT's representations", neat)
    return table(
        "Representations (Figs. 6 and 7)",
        ["Method", "Representation", "Episodes", "Final mean", "Standard deviation", "Median"],
        (
            [method, name, number(own.x[-1], 0)]
            + [number(f(own.y[:, -1])) for f in (np.mean, verdicts.deviation, np.median)]
            for method, curves in (("Sarsa", sarsa), ("NEAT", neat))
            for name, own in curves.items()
        ),
    )


def noise(player: Player, study: Study) -> str:
    levels = {0.0: player.rivals("benchmark")}
    levels[0.0]["Sarsa"] = player.curves("benchmark", "sarsa, no noise")
    levels |= {sigma: player.rivals(task) for sigma, task in player.levels("sensor_noise").items()}
    early = {sigma: verdicts.after_early(rivals) for sigma, rivals in levels.items()}
    final = {sigma: verdicts.final(rivals) for sigma, rivals in levels.items()}
    with panels(study.out / "figure-10.png", 2) as row:
        for axes, sigma in zip(row, (0.05, 0.5), strict=True):
            drawing.learning(axes, f"Fig. 10: sensor noise σ = {sigma}", levels[sigma])
    with panels(study.out / "figure-11.png", 2) as [left, right]:
        drawing.by_noise(left, "Fig. 11: after a tenth of the episodes", early)
        drawing.by_noise(right, "Fig. 11: at the end", final)
    return table(
        "Sensor noise (Fig. 11)",
        ["σ", "Early: Sarsa", "NEAT", "Ahead", "Final: Sarsa", "NEAT", "Ahead"],
        ([f"{sigma:g}", *_judged(early[sigma]), *_judged(final[sigma])] for sigma in levels),
    )


def starts(player: Player, study: Study) -> str:
    rows, times = [], {}
    for sigma, task in ({0.0: "fixed-start"} | player.levels("start_sigma")).items():
        rivals = player.rivals(task)
        score = verdicts.threshold(rivals)
        times[sigma] = {name: verdicts.times_to(score, own) for name, own in rivals.items()}
        rows.append([f"{sigma:g}", number(score)])
        for own in times[sigma].values():
            median = np.median(own)
            rows[-1] += [number(median, 0) if median < np.inf else "never"]
            rows[-1] += [f"{np.isfinite(own).sum()} of {len(own)}"]
    with panels(study.out / "figures-13-14.png", 2) as [left, right]:
        drawing.learning(left, "Fig. 13: fixed start", player.rivals("fixed-start"))
        drawing.to_threshold(right, "Fig. 14: noise in the start", times)
    header = ["σ", "Threshold", "Sarsa", "Lanes that reach it", "NEAT", "Lanes that reach it"]
    return table("Median episodes to the threshold (Fig. 14)", header, rows)


def keepaway(player: Player, study: Study) -> None:
    with panels(study.out / "figures-9-12-15.png", 3) as row:
        for axes, (task, figure) in zip(row, KEEPAWAYS.items(), strict=True):
            drawing.hold_times(axes, f"Fig. {figure}: {PAPER[task][0]}", player.rivals(task))


def table_one(player: Player) -> str:
    rows = []
    for task, (title, *published) in PAPER.items():
        if not player.has_played(task):
            continue
        measures = {"Faster": verdicts.early, "Better": verdicts.final}
        for (question, measure), paper in zip(measures.items(), published, strict=True):
            scores = measure(player.rivals(task))
            ours = [
                f"{winner if winner == paper else f'**{winner}**'} ({p:.1g})"
                for winner, p in (verdicts.by_t_test(scores), verdicts.by_sign_test(scores))
            ]
            rows.append([title, question, *_means(scores), paper, *ours])
    header = ["Task", "Question", "Sarsa", "NEAT", "Paper", "t-test (p)", "Sign test (p)"]
    return table("Table 1, with our disagreements in bold", header, rows)


def _judged(scores: verdicts.Scores) -> list[str]:
    by_t, by_sign = verdicts.by_t_test(scores).winner, verdicts.by_sign_test(scores).winner
    return [*_means(scores), by_t if by_t == by_sign else f"{by_t} (sign test: {by_sign})"]


def _means(scores: verdicts.Scores) -> list[str]:
    return [number(own.mean()) for own in scores.values()]


PARTS = {part.__name__: part for part in (benchmark, representations, noise, starts, keepaway)}


def sections(study: Study) -> list[str]:
    player = Player(study)
    tables = [PARTS[part](player, study) for part in study.parts]
    return [table_one(player), *filter(None, tables)]


if __name__ == "__main__":
    common.run(__package__, __doc__, list(PARTS), sections)
