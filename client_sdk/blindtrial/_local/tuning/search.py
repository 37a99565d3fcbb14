"""`blindtrial.tune`."""

import hashlib
import inspect
import os
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path
from typing import Any

from blindtrial._local.evaluate import rank_as_declared
from blindtrial._local.held_out import split_lanes, tuned_rows
from blindtrial._local.reading import read_competition, try_once
from blindtrial._local.tuning.candidate_play import play_candidate, play_or_recall, result_of_crash
from blindtrial._local.tuning.candidates import list_candidates, plain
from blindtrial._local.tuning.params_file import open_journal, write_winner
from blindtrial._local.tuning.results import Tuning, measure_drop, rank_candidates, scores_of
from blindtrial._progress import progress_bars
from blindtrial_envs.errors import AgentError, InputError
from blindtrial_eval.batch.batches import Batch, BatchResult, LaneSet
from blindtrial_eval.batch.context import BatchContext
from blindtrial_eval.batch.pool import MAX_WORKERS
from blindtrial_eval.batch.runner import BatchRunner
from blindtrial_eval.hosted.submission.opening import GivenAgent, read_agent
from blindtrial_eval.play.agents import Agent, as_agent
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.criteria import By
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import Source
from blindtrial_eval.workers.pool import available_cores

# What is searched when a reference agent is tuned and nothing is named.
_SARSA_GRID = {"alpha": [0.05, 0.1, 0.25, 0.5, 1.0], "epsilon": [0.0, 0.05, 0.3]}
USUAL_GRIDS = dict.fromkeys(
    ("sarsa", "adaptive-sarsa", "baseline-sarsa", "cheater-sarsa"), _SARSA_GRID
)


def tune(
    competition: Source,
    agent: Any,
    search: Mapping[str, Any] | None = None,
    *,
    samples: int | None = None,
    params: Mapping[str, Any] | None = None,
    by: By | None = None,
    lanes: int | None = None,
    holdout: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Tuning:
    """Search an agent's parameters, and return what `blindtrial tune --json` prints.

    `search` gives each parameter a list of values, `{"uniform": [low, high]}` or
    `{"log_uniform": [low, high]}`. Lists make a grid; a range, or `samples`, makes a random
    search. `params` are fixed. Every candidate plays the same `lanes`, and the best, as the file's
    board ranks them or `by` another ranking, is then scored on `holdout` other thetas. `out` is a
    file for its parameters; with it, a search that was interrupted resumes. Candidates run on
    `workers` processes, by default one for each core, or on an `executor` of yours.

    `evaluate` never meets these lanes, whatever the seeds. It does meet a table's rows, unless
    this result, or `out`, is given to it as `held_out`.
    """
    spec, given = read_competition(competition), read_agent(agent, params, seed)
    if workers is not None and executor is not None:
        raise InputError("Give workers or an executor, not both.")
    workers = available_cores() if workers is None else workers
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    by = by or spec.ranking
    # Whatever would stop the ranking should stop the search before it begins.
    scores = {task.name: [0.0] for task in spec.tasks}
    metrics = {task.name: {name: [0.0] for name in task.measured} for task in spec.tasks}
    rank_as_declared(spec, {"": scores}, {"": metrics}, by, claims=False)
    # A folder's agent is played from inside it.
    out = Path(out).absolute() if out and given.folder else out
    with given.opened() as found:
        return _search(
            spec,
            given,
            found,
            search,
            samples,
            by,
            lanes,
            holdout,
            out,
            workers,
            executor,
            progress,
        )


def _search(
    spec: Competition,
    given: GivenAgent,
    found: Agent,
    search: Mapping[str, Any] | None,
    samples: int | None,
    by: By,
    lanes: int | None,
    holdout: int | None,
    out: str | os.PathLike[str] | None,
    workers: int,
    executor: Executor | None,
    progress: bool | None,
) -> Tuning:
    seed, fixed = given.seed, {name: plain(value) for name, value in given.params.items()}
    drawn = list_candidates(_what_to_search(given.code, found, search, fixed), samples, seed)
    tried = [fixed | candidate for candidate in drawn]
    as_agent(found.make, tried[0], found.name)
    try_once(spec)
    split = split_lanes(spec, lanes, holdout, seed)
    tuned = tuned_rows(spec, split)
    draw = Draw(spec, tuning_secret(seed), "local")
    # Negative, unlike any user's seed, so that `evaluate` never repeats a lucky agent's seed.
    agent_seed = -1 - seed
    context = BatchContext.of(draw, given.code, found, agent_seed, given.digest())
    batches = [Batch(candidate, split.choosing) for candidate in tried]
    journal = None if out is None else open_journal(Path(out), draw, context, batches)
    runner = BatchRunner(context, play_candidate, result_of_crash, journal, workers, executor)

    labels = [f"{len(tried)} candidates of {found.name}", "The winner, held out"]
    with closing(runner), progress_bars(labels, progress) as show:
        results, resumed = play_or_recall(runner, batches, lambda share: show([share, 0]))
        if not any(result.outcomes for result in results):
            raise AgentError(
                f"No candidate finished a lane. The first, {drawn[0]}: {results[0].error}\n"
                f"{results[0].traceback}".strip()
            )
        ranked = rank_candidates(spec, tried, results, by)
        best = ranked[0][0]
        if out is not None:
            write_winner(Path(out), tried[best], tuned)
        held_out = BatchResult({})
        if split.held_out:
            last = Batch(tried[best], split.held_out)
            [held_out], _ = play_or_recall(runner, [last], lambda share: show([1, share]))

    chosen_on = scores_of(spec, results[best])
    scored_on = scores_of(spec, held_out) or _all_failed(spec, split.held_out)
    return {
        "agent": found.name,
        "by": by,
        "params": tried[best],
        "candidates": [candidate for _, candidate in ranked],
        "tasks": {
            task.name: measure_drop(
                chosen_on[task.name], scored_on.get(task.name, []), task.failure_score
            )
            for task in spec.tasks
        },
        "held_out_error": held_out.error,
        "resumed": resumed,
        "tuned_rows": tuned,
    }


def tuning_secret(seed: int) -> bytes:
    """No other command draws from it, so no other command meets the lanes that chose a winner."""
    return hashlib.sha256(f"blindtrial tuning {seed}".encode()).digest()


def _what_to_search(
    given: Any, agent: Agent, search: Mapping[str, Any] | None, fixed: Mapping[str, Any]
) -> Mapping[str, Any]:
    if search is not None and not isinstance(search, Mapping):
        raise InputError("search maps each parameter to its values, such as {'alpha': [0.1, 0.5]}.")
    if not search and isinstance(given, str):
        search = {k: v for k, v in USUAL_GRIDS.get(given, {}).items() if k not in fixed}
    if search:
        return search
    declared = list(inspect.signature(agent.make).parameters)[1:]
    known = ", ".join(name for name in declared if name not in ("seed", "seeds"))
    if not known:
        raise InputError(f"{agent.name} has no parameters to tune.")
    raise InputError(
        f"Say what to search, such as --grid NAME=0.1,0.2 or search={{NAME: [0.1, 0.2]}}. "
        f"{agent.name} takes: {known}."
    )


def _all_failed(competition: Competition, lanes: LaneSet) -> dict[str, Any]:
    failed = {}
    for name, indexes in lanes.items():
        rows = len(competition.task(name).table or ())
        failed[name] = [[None]] * len({lane % rows if rows else lane for lane in indexes})
    return failed
