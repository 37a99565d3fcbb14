"""A ranking's aggregates as grids and in words."""

import math
from collections.abc import Sequence
from statistics import median

from blindtrial_eval.files.phrases import count
from blindtrial_eval.reports.grids import Board, Grid
from blindtrial_eval.reports.wording import number

HEADINGS = {
    "iqm": "IQM",
    "median": "Median",
    "aggregate_mean": "Mean",
    "optimality_gap": "Optimality gap",
}


def shown_aggregates(ranking: Board) -> dict[str, str]:
    """Headings by field. A gap to 1 is left out where it is undefined, or 0 for everyone."""
    everyone = [*ranking["entries"], *ranking["baselines"]]
    has_gap = any(own["optimality_gap"] for own in everyone)
    return {name: text for name, text in HEADINGS.items() if has_gap or name != "optimality_gap"}


def aggregate_grids(ranking: Board) -> list[Grid]:
    """Two aggregates in each: with their intervals, more fit neither a terminal nor a page."""
    everyone, shown = [*ranking["entries"], *ranking["baselines"]], shown_aggregates(ranking)
    agents, grids = [own["name"] for own in everyone], []
    for names in list(shown)[:2], list(shown)[2:]:
        columns = (_cells(everyone, name) for name in names)
        rows = [list(row) for row in zip(agents, *columns, strict=True)]
        grids.append(Grid(["Agent", *(shown[name] for name in names)], rows, text_columns=(0,)))
    return grids


def improvement_grid(ranking: Board, most: int) -> Grid:
    """Of more than `most` pairs, those of the leader."""
    pairs = [*ranking["pairs"], *ranking["baseline_pairs"]]
    if len(pairs) > most:
        pairs = [pair for pair in pairs if pair["a"] == pairs[0]["a"]]
    cells = _cells(pairs, "improvement")
    rows = [[pair["a"], pair["b"], cell] for pair, cell in zip(pairs, cells, strict=True)]
    return Grid(["A", "B", "P(A improves on B)"], rows, text_columns=(0, 1))


def aggregate_notes(ranking: Board) -> list[str]:
    about = ranking["aggregates"]
    tasks = "this task" if about["tasks"] == 1 else f"these {about['tasks']:,} tasks"
    asks = (
        "The sign test asks who would win more often on new lanes"
        if ranking["test"] == "sign"
        else "The Mann-Whitney test asks whose new run would more often be better"
    )
    notes = [f"{asks}; the aggregates ask how good the scores are, on {tasks} alone."]
    if about["resamples"] is None:
        notes.append("The aggregates have no intervals: those take two runs or more of each task.")
    else:
        narrow = " With under ten runs of a task they are too narrow." * (about["runs"][0] < 10)
        notes.append(f"In brackets: 95% stratified bootstrap intervals, uncorrected.{narrow}")
    if about["normalized"]:
        notes.append("The aggregates are of normalized scores.")
    elif about["tasks"] > 1 or "optimality_gap" in shown_aggregates(ranking):
        notes.append("The aggregates take the scores as given, with no reference to normalize by.")
    if ranking["criteria"]:
        notes.append("The aggregates are of the score alone, whatever else decides a lane.")
    return notes


def methods(ranking: Board) -> str:
    """A paragraph for a paper, on how these very numbers were made."""
    if ranking["test"] != "sign":
        test = "the Mann-Whitney test on independent runs"
    elif ranking.get("sequential"):
        test = (
            "a sequential sign test on matched lanes (a likelihood ratio mixed over a Beta(5, 5) "
            "prior), which is valid at any stopping time"
        )
    else:
        test = "the exact sign test on matched lanes, leaving out ties"
    text = (
        f"Each pair of agents was compared by {test}. Holm's correction over both directions of "
        "every pair keeps the chance of any false claim at or under 5%."
    )
    about = ranking["aggregates"]
    fewest, most = about["runs"]
    runs = count(most, "run") if fewest == most else f"{fewest:,} to {most:,} runs"
    text += (
        f" Following Agarwal et al. (2021), we aggregate {runs} of each agent on "
        f"{'each of ' * (about['tasks'] > 1)}{count(about['tasks'], 'task')}"
        f"{', normalized by reference scores' * about['normalized']}. The interquartile mean (IQM) "
        "is the mean of the middle half of all runs, and the median and mean are of the tasks' "
        "means. The probability of improvement is the chance that a run of one agent does better "
        "than a run of another on the same task, a tie counting half."
    )
    if "optimality_gap" in shown_aggregates(ranking):
        text += " The optimality gap is the mean amount by which a run falls short of 1."
    if about["resamples"]:
        text += (
            f" Intervals are 95% percentile intervals from {about['resamples']:,} bootstrap "
            f"resamples of the runs within each task ({about['band_resamples']:,} for the bands "
            f"of curves), with seed {about['seed']}."
        )
    return text


def _cells(rows: Sequence[Board], name: str) -> list[str]:
    """A column to one precision: two digits of a typical interval, or else three of a value."""
    found = [(row[name], *(row[f"{name}_interval"] or ())) for row in rows]
    sizes = [
        own[2] - own[1] if own[1:] and not math.isclose(*own[1:]) else abs(own[0]) / 10
        for own in found
    ]
    typical = median(sizes or [0]) or max(sizes, default=0) or 0.1
    decimals = max(0, 1 - math.floor(math.log10(typical)))
    plain = decimals <= 6 and all(abs(own[0]) < 1e12 for own in found)
    cells = [[f"{x:z,.{decimals}f}" if plain else number(x) for x in own] for own in found]
    return [value + f" [{', '.join(bounds)}]" * bool(bounds) for value, *bounds in cells]
