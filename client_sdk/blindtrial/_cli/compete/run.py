"""`blindtrial run`, `abandon` and `board`."""

import os
import re
import shlex
import subprocess
import sys
import traceback
from typing import Annotated

import typer

from blindtrial._cli.compete.agent_options import (
    AGENT_HELP,
    Params,
    ParamsFile,
    Seed,
    read_params,
    result_to_json,
)
from blindtrial._cli.compete.receipt import keep_receipt
from blindtrial._cli.server import Slug, Token, Url, connect
from blindtrial_envs.errors import AgentError, BlindtrialError
from blindtrial_eval.terminal.commands import Json, print_json, warn


def run(
    slug: Slug,
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    stage: Annotated[str, typer.Option(help="practice, validation or test.")] = "practice",
    seed: Seed = 0,
    param: Params = None,
    params: ParamsFile = None,
    lanes: Annotated[int | None, typer.Option(help="Lanes for each task, in practice.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on with a run that died.")
    ] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Play an agent, on this machine, through a stage on a server."""
    from blindtrial import Client
    from blindtrial._client.runner import RESUMABLE

    stage = stage.lower()
    try:
        with Client(url, token) as client:
            result = client.run(
                slug,
                agent,
                stage=stage,
                seed=seed,
                params=read_params(param, params),
                lanes=lanes,
                resume=resume,
                progress=True,
            )
    except BaseException as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        if RESUMABLE not in getattr(error, "__notes__", ()) and not (interrupted and resume):
            raise
        words = ["blindtrial", "run", slug, agent, "--stage", stage]
        words += ["--seed", str(seed)] if seed else []
        words += [word for pair in param or () for word in ("--param", pair)]
        words += ["--params", str(params)] if params else []
        words += ["--url", re.sub(r"[^/]*@|[?#].*", "", url)] if url else []
        words += ["--json"] if as_json else []
        _explain_resume(error, stage, [*words, "--resume"], token)
        raise typer.Exit(130 if interrupted else 1) from None
    if as_json:
        print_json({"id": result.run_id, **result_to_json(result)})
    else:
        print(result)
    if stage == "test":
        with connect(url, token) as api:
            keep_receipt(api, str(result.run_id))
    causes = {why for own in result.failures.values() for why in own.values()}
    if stage != "practice" and causes & {"environment_error", "non_finite"}:
        warn("the environment failed in some lanes, so this run waits for an organizer's ruling.")
    if all(len(result.failures[task]) == len(own) for task, own in result.scores.items()):
        raise AgentError(f"Every lane of {result.agent} failed.")


def _explain_resume(error: BaseException, stage: str, words: list[str], token: str | None) -> None:
    if isinstance(error, BlindtrialError):
        if isinstance(error, AgentError) and error.__cause__:
            traceback.print_exception(error.__cause__)
        print(f"Error: {error}", file=sys.stderr)
    elif not isinstance(error, KeyboardInterrupt):
        print(f"Error: {error!r}", file=sys.stderr)
    until = "the close and its grace" if stage == "test" else "it has been idle for too long"
    typed_token = token and token != os.environ.get("BLINDTRIAL_TOKEN")
    command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    print(
        f"Your {stage} run is not lost. Until {until}, resume it from this folder"
        f"{', adding your --token' if typed_token else ''}:\n\n    {command}\n",
        file=sys.stderr,
    )


def abandon(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """End your open run now.

    Its unfinished lanes fail, or all of them if it is hosted. A run that has begun stays charged.
    """
    from blindtrial._client.api import route

    with connect(url, token) as api:
        ended = api.post(route("runs", run_id, "abandon"), repeatable=True)
    if as_json:
        return print_json(ended)
    failed = sum(map(len, ended["failures"].values()))
    charge = "It stays charged" if ended["charged"] else "It is not charged"
    print(f"The {ended['stage']} run has ended, with {failed} failed lanes. {charge}.")


def board(
    slug: Slug,
    stage: Annotated[
        str | None, typer.Option(help="validation or test. [default: test, once it is unsealed]")
    ] = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Show a leaderboard."""
    from blindtrial._client.api import route
    from blindtrial_eval.terminal.rankings import print_ranking

    with connect(url, token) as api:
        ranking = api.get(route("competitions", slug, "leaderboard"), stage=stage and stage.lower())
    if as_json:
        print_json(ranking)
    else:
        print_ranking(ranking, f"{ranking['competition']}: {ranking['stage']} board")
