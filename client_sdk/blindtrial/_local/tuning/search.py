"""`blindtrial.tune`."""

import inspect
import os
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path
from typing import Any

from blindtrial._local.evaluate import rank_as_declared
from blindtrial._local.tuning.candidates import list_candidates, plain
from blindtrial._local.tuning.jobs import Report
from blindtrial._local.tuning.journal import Journal
from blindtrial._local.tuning.running import Runner
from blindtrial._local.tuning.split import LaneSet, split_lanes, tuned_rows
from blindtrial._local.tuning.verdict import Tuning, measure_drop, rank_candidates
from blindtrial._progress import progress_bars
from blindtrial_envs.errors import AgentError, InputError
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.batch.pool import MAX_WORKERS, available_cores
from blindtrial_eval.batch.setting import Setting
from blindtrial_eval.play.agents import Agent, as_agent
from blindtrial_eval.spec.arguments import whole_number
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.reading import Source, read_competition
from blindtrial_eval.stats.result import By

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
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Tuning:
    """Search an agent's parameters, and return what `blindtrial tune --json` prints.

    `search` gives each parameter a list of values, `{"uniform": [low, high]}` or
    `{"log_uniform": [low, high]}`. Lists make a grid; a range, or `samples`, makes a random
    search. `params` are fixed. Every candidate plays the same `lanes`, and the best `by` Copeland
    or mean is then scored on `holdout` other thetas. `out` is a file for its parameters; with it,
    a search that was interrupted resumes. Candidates run on `workers` processes, by default one
    for each core, or on an `executor` of yours.

    `evaluate` never meets these lanes, whatever the seeds. It does meet a table's rows, unless
    this result, or `out`, is given to it as `held_out`.
    """
    spec = read_competition(competition)
    seed = whole_number("seed", seed, 0)
    if workers is not None and executor is not None:
        raise InputError("Give workers or an executor, not both.")
    workers = available_cores() if workers is None else workers
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    by = by or spec.ranking
    # Whatever would stop the ranking should stop the search before it begins.
    rank_as_declared(spec, {"": {task.name: [0.0] for task in spec.tasks}}, by, claims=False)
    found = find_agent(agent)
    fixed = {name: plain(value) for name, value in (params or {}).items()}
    drawn = list_candidates(_what_to_search(agent, found, search, fixed), samples, seed)
    tried = [fixed | candidate for candidate in drawn]
    as_agent(found.make, tried[0], found.name)
    split = split_lanes(spec, lanes, holdout, seed)
    tuned = tuned_rows(spec, split)
    setting = Setting.of(spec, agent, found, seed)
    journal = None if out is None else Journal(Path(out), setting)
    if journal:
        journal.open(tried, split.choosing)

    labels = [f"{len(tried)} candidates of {found.name}", "The winner, held out"]
    with (
        closing(Runner(setting, journal, executor, workers)) as runner,
        progress_bars(labels, progress) as show,
    ):
        resumed = sum(runner.recall(params, split.choosing) is not None for params in tried)
        reports = runner.play(tried, split.choosing, lambda share: show([share, 0]))
        if not any(report.scores for report in reports):
            raise AgentError(
                f"No candidate finished a lane. The first, {drawn[0]}: {reports[0].error}\n"
                f"{reports[0].traceback}".strip()
            )
        ranked = rank_candidates(spec, tried, reports, by)
        best = ranked[0][0]
        if journal:
            journal.write_winner(tried[best], tuned)
        held_out = Report({})
        if split.held_out:
            [held_out] = runner.play([tried[best]], split.held_out, lambda share: show([1, share]))

    chosen_on = reports[best].scores or {}
    scored_on = held_out.scores or _all_failed(spec, split.held_out)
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
