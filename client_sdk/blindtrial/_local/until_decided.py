"""Plays several agents on more and more lanes, until the test that may be watched decides."""

import math
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from blindtrial._local.evaluate import play_agent
from blindtrial._local.held_out import TuningSource, held_out_rows
from blindtrial._local.reading import read_competition
from blindtrial._progress import shows_progress
from blindtrial_envs.errors import InputError, suggest
from blindtrial_eval.batch.batches import Sharing
from blindtrial_eval.batch.pool import MAX_WORKERS
from blindtrial_eval.files.phrases import count
from blindtrial_eval.hosted.submission.opening import GivenAgent, read_agent
from blindtrial_eval.play.result import Result
from blindtrial_eval.reports.board import rank_competition
from blindtrial_eval.reports.documents import ranking_report
from blindtrial_eval.reports.grids import printable
from blindtrial_eval.reports.notebook import with_tables
from blindtrial_eval.reports.wording import number, p_value
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.limits import check_size
from blindtrial_eval.spec.reading import Source
from blindtrial_eval.spec.stages import MAX_LANES
from blindtrial_eval.stats.power import fewest_lanes
from blindtrial_eval.stats.result import Pair, Ranking

# Each batch adds this share to the lanes, which bounds both the waste and the number of batches.
_GROWTH = 0.15


def evaluate_until_decided(
    competition: Source,
    agents: Mapping[str, Any],
    *,
    claims: str | Sequence[str] = "all",
    lanes: int | None = None,
    seed: int = 0,
    params: Mapping[str, Mapping[str, Any]] | None = None,
    held_out: TuningSource | Sequence[TuningSource] | None = None,
    workers: int = 1,
    journal: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> dict[str, Any]:
    """Play the named agents in batches, until the `claims` are made or `lanes` are spent.

    A claim is "all" (every pair is separated), "best" (one agent beats all others) or "A,B"
    (that pair is separated). `lanes` is for each task: by default the test stage's number, and
    never more than a table's rows. `params` has keywords for each agent, by its name. The rest
    is as for `evaluate`.

    It returns a ranking by the test that may be watched, which also says whether it is `decided`,
    and has the evidence after each batch in `looks` and each agent's result in `results`.
    """
    if not isinstance(agents, Mapping):
        raise InputError("Pass the agents as a mapping from their names.")
    spec, params = read_competition(competition), params or {}
    for name in params.keys() - agents:
        raise InputError(f"There are params for {name!r}, but no agent: {suggest(name, agents)}")
    ranking = play_until_decided(
        spec,
        {name: read_agent(own, params.get(name), seed) for name, own in agents.items()},
        [claims] if isinstance(claims, str) else claims,
        lanes=lanes,
        seed=seed,
        rows=None if held_out is None else held_out_rows(spec, held_out),
        workers=workers,
        journal=journal,
        progress=shows_progress(progress),
    )
    return with_tables(ranking, ranking_report)


def play_until_decided(
    competition: Competition,
    agents: Mapping[str, GivenAgent],
    claims: Sequence[str],
    *,
    lanes: int | None,
    seed: int,
    rows: Mapping[str, Sequence[int]] | None,
    workers: int,
    journal: str | os.PathLike[str] | None,
    progress: bool,
) -> dict[str, Any]:
    """With `progress`, a line of evidence follows each batch."""
    if len(agents) < 2:
        raise InputError("Playing until it is decided takes at least two agents.")
    wanted = [_claim(text, agents) for text in claims or ["all"]]
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    rows = _shuffled_rows(competition, rows or {}, whole_number("seed", seed, 0, 2**63 - 1))
    limit = competition.lanes("test") if lanes is None else lanes
    # A row played twice is no new evidence.
    limit = min([whole_number("lanes", limit, 1, MAX_LANES), *map(len, rows.values())])
    check_size(competition, limit, scored=False)
    first = math.ceil(fewest_lanes(len(agents), sequential=True) / len(competition.tasks))
    looks, played = [], 0
    # The journal is what spares each batch the lanes of the earlier ones.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(journal or scratch)

        def play(so_many: int, shown: bool | None) -> dict[str, Result]:
            options: dict[str, Any] = {"lanes": so_many, "seed": seed, "rows": rows}
            return {
                name: play_agent(
                    competition, Sharing(own, workers, folder), name=name, progress=shown, **options
                )
                for name, own in agents.items()
            }

        for size in _looks(first, limit):
            # Idle workers play ahead. The looks stay where they are, so the result does too.
            if played < size < (ahead := min(played + workers, limit)):
                play(played := ahead, None if progress else False)
            results = play(size, None if progress and size > played else False)
            played = max(played, size)
            scores = {name: own.trial_scores for name, own in results.items()}
            metrics = {name: own.trial_metrics for name, own in results.items()}
            ranking = rank_competition(competition, scores, metrics, sequential=True)
            pairs = [pair for claim in wanted for pair in claim(ranking)]
            weakest = max(pairs, key=lambda pair: (pair["p_holm"], -(pair["e_value"] or 0)))
            looks.append({"lanes": size, "weakest": weakest})
            if progress:
                print(_evidence(size, weakest), file=sys.stderr, flush=True)
            if decided := bool(weakest["significant"]):
                break
    spent = count(size, "lane") + " of each task" * (len(competition.tasks) > 1)
    ended = f"Decided after {spent}" if decided else f"Not decided within {spent}"
    ranking["summary"] = f"{ended}. {ranking['summary']}"
    if not decided and any(len(own) == limit for own in rows.values()):
        ranking["notes"].append("A table has no more rows, and a row counts only once.")
    return {**ranking, "decided": decided, "looks": looks, "results": list(results.values())}


def _claim(text: str, names: Collection[str]) -> Callable[[Ranking], list[Pair]]:
    """A function that picks the pairs which must be separated."""
    if text == "all":
        return lambda ranking: list(ranking["pairs"])
    if text == "best":
        return _pairs_of_the_best
    named = {f"{a},{b}": {a, b} for a in names for b in names if a != b}
    if text not in named:
        raise InputError(
            f"A claim is all, best, or two agents such as {next(iter(named))}; not {text!r}."
        )
    return lambda ranking: [own for own in ranking["pairs"] if {own["a"], own["b"]} == named[text]]


def _pairs_of_the_best(ranking: Ranking) -> list[Pair]:
    """Where majorities run in a circle nobody is best, unless all pairs are separated anyway."""
    best = ranking["condorcet_winner"]
    return [own for own in ranking["pairs"] if best in (None, own["a"], own["b"])]


def _looks(first: int, limit: int) -> Iterator[int]:
    """
    >>> list(_looks(10, 30))
    [10, 12, 14, 17, 20, 23, 27, 30]
    """
    while first < limit:
        yield first
        first += math.ceil(first * _GROWTH)
    yield limit


def _shuffled_rows(
    competition: Competition, rows: Mapping[str, Sequence[int]], seed: int
) -> dict[str, list[int]]:
    """A table may be sorted, and then its first rows are no fair sample of it."""
    random = np.random.default_rng(seed)
    return {
        task.name: random.permutation(rows.get(task.name) or range(len(task.table))).tolist()
        for task in competition.tasks
        if task.table
    }


def _evidence(lanes: int, pair: Pair) -> str:
    return printable(
        f"{count(lanes, 'lane'):>11}: {pair['a']} {pair['wins']}–{pair['ties']}–{pair['losses']} "
        f"{pair['b']}, E = {number(pair['e_value'], 3)}, Holm p = {p_value(pair['p_holm'])}"
    )
