"""`blindtrial evaluate`."""

import shlex
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from blindtrial._cli.compete.agent_options import all_failed, read_params, result_to_json
from blindtrial._cli.options import AGENT_HELP, CompetitionFile, Params, ParamsFile, Seed
from blindtrial_envs.errors import AgentError, InputError
from blindtrial_eval.batch.startup import loading_libraries
from blindtrial_eval.terminal.commands import Json, print_json, warn

if TYPE_CHECKING:
    from blindtrial_eval.hosted.submission.opening import GivenAgent
    from blindtrial_eval.play.result import Result
    from blindtrial_eval.spec.competition import Competition


def evaluate(
    file: CompetitionFile,
    agents: Annotated[list[str], Argument(metavar="AGENT...", help=AGENT_HELP)],
    lanes: Annotated[
        int | None, Option(help="Lanes for each task; with --until-decided, the most.")
    ] = None,
    seed: Seed = None,
    param: Params = None,
    params: ParamsFile = None,
    held_out: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="A file that tune wrote: play just the rows of a table that it set aside. "
            "Repeatable.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw learning curves: .png, .svg or .pdf.")
    ] = None,
    workers: Annotated[int, Option(help="Processes that share out the lanes.")] = 1,
    journal: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep finished lanes here, and resume.")
    ] = None,
    until_decided: Annotated[
        bool,
        Option("--until-decided", help="Play in batches, and stop once the claims are made."),
    ] = False,
    claim: Annotated[
        list[str] | None,
        Option(
            metavar="all|best|A,B",
            help="What must be decided: every pair, one agent over all others, or a pair. "
            "Repeatable. [default: all]",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Score an agent on this machine, or rank several on the same lanes."""
    with loading_libraries():
        from blindtrial._local.evaluate import play_agent
        from blindtrial._local.reading import read_competition
        from blindtrial_eval.batch.batches import Sharing

    if claim and not until_decided:
        raise InputError("--claim says when to stop, so it needs --until-decided.")
    competition = read_competition(file)
    if plot:
        from blindtrial._local.plot import check_plot, plot_curves

        check_plot(plot)
    # What agents print must not get into the JSON.
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        found = _find_agents(agents, read_params(param, params), seed)
        rows, overfitted = _choose_rows(competition, params, held_out, ranked=len(agents) > 1)
        # Agents with seeds of their own must still meet the same lanes.
        seeds = {given.seed for given in found.values()}
        seed, results = seeds.pop() if len(seeds) == 1 else 0, {}
        ranking = None
        if until_decided:
            from blindtrial._local.until_decided import play_until_decided

            if overfitted:
                raise InputError("Nothing can be decided on rows that the agents were tuned on.")
            ranking = play_until_decided(
                competition,
                found,
                claim or (),
                lanes=lanes,
                seed=seed,
                rows=rows,
                workers=workers,
                journal=journal,
                progress=True,
            )
            results = dict(zip(found, ranking["results"], strict=True))
        else:
            for name, given in found.items():
                sharing = Sharing(given, workers, journal)
                results[name] = play_agent(
                    competition, sharing, name=name, lanes=lanes, seed=seed, rows=rows
                )
    if len(results) > 1:
        ranking = ranking or _rank(competition, results, claims=not overfitted)
        _show_ranking(
            competition, ranking, results, as_json, held_out=bool(rows), overfitted=overfitted
        )
    elif as_json:
        print_json(result_to_json(*results.values()))
    else:
        print(*results.values())
    if plot:
        plot_curves(competition, results, plot)
        print(f"The learning curves are in {plot}.", file=sys.stderr)
    if failed := [name for name, result in results.items() if all_failed(result)]:
        raise AgentError(f"Every lane of {' and of '.join(failed)} failed.")


def _choose_rows(
    competition: "Competition", params: Path | None, held_out: list[Path] | None, ranked: bool
) -> tuple[dict[str, list[int]] | None, bool]:
    """The rows of each table to play, if not all; and whether `params` was tuned on any of them.

    A ranking makes claims, so it keeps to the held-out rows without being asked.
    """
    from blindtrial._local.held_out import held_out_rows, read_record, untuned_rows

    if held_out:
        return held_out_rows(competition, held_out), False
    record = read_record(params) if params else {}
    tables = [task for task in competition.tasks if task.table]
    rows = {task.name: untuned_rows(task, [record]) for task in tables}
    if all(len(rows[task.name]) == len(task.table or ()) for task in tables):
        return None, False
    if not all(rows.values()):
        warn(f"{params} was tuned on every row of a table, which flatters it.")
    elif ranked:
        return rows, False
    else:
        warn(
            f"{params} was tuned on some of these rows, which flatters it. "
            f"To play just the others, add --held-out {shlex.quote(str(params))}"
        )
    return None, True


def _find_agents(
    references: list[str], params: Mapping[str, Any], seed: int | None
) -> "dict[str, GivenAgent]":
    """Load them all before any plays. A parameter reaches each agent that takes it."""
    from blindtrial_eval.hosted.submission.opening import read_agent
    from blindtrial_eval.play.agents import as_agent

    if twice := [name for name in references if references.count(name) > 1]:
        raise InputError(f"{twice[0]} is named twice. To compare its parameters, use tune.")
    given, agents = [read_agent(reference, seed=seed) for reference in references], []
    for own in given:
        with own.opened() as found:
            agents.append(found)
            as_agent(found.make, own.params, found.name)
    for key, value in params.items():
        refusals = []
        for agent, own in zip(agents, given, strict=True):
            try:
                as_agent(agent.make, {key: value}, agent.name)
                own.params = {**own.params, key: value}
            except InputError as refusal:
                refusals.append(str(refusal))
        if len(refusals) == len(agents):
            raise InputError("\n".join(refusals))
    names = [agent.name for agent in agents]
    return {
        name if names.count(name) == 1 else reference: own
        for name, reference, own in zip(names, references, given, strict=True)
    }


def _rank(competition: "Competition", results: "dict[str, Result]", claims: bool) -> dict[str, Any]:
    from blindtrial._local.evaluate import rank_as_declared

    scores = {name: result.trial_scores for name, result in results.items()}
    metrics = {name: result.trial_metrics for name, result in results.items()}
    return dict(rank_as_declared(competition, scores, metrics, competition.ranking, claims=claims))


def _show_ranking(
    competition: "Competition",
    ranking: dict[str, Any],
    results: "dict[str, Result]",
    as_json: bool,
    *,
    held_out: bool,
    overfitted: bool,
) -> None:
    from blindtrial_eval.terminal.rankings import print_ranking

    if overfitted:
        ranking["notes"].append("The parameters were tuned on these rows, so nothing is claimed.")
    elif held_out:
        ranking["notes"].append("Of each table, just the rows that tuning set aside were played.")
    if as_json:
        print_json({**ranking, "results": [result_to_json(own) for own in results.values()]})
    else:
        print_ranking(ranking, competition.title or competition.slug)
