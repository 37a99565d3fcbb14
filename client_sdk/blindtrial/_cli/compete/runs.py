"""A team's runs: `blindtrial run`, `abandon`, `runs` and `receipt`."""

import os
import re
import shlex
import subprocess
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import blindtrial
from blindtrial._cli.compete.agent_options import all_failed, read_params, result_to_json
from blindtrial._cli.options import AgentName, Limit, Params, ParamsFile, RunId, Seed, Slug
from blindtrial._cli.printing import print_rows, say_if_cut, show_state
from blindtrial._cli.server import Server
from blindtrial_envs.errors import AgentError, BlindtrialError
from blindtrial_eval.terminal.commands import print_json, show_time, warn

if TYPE_CHECKING:
    from blindtrial._client.methods.replies import RunSummary


def run(
    server: Server,
    slug: Slug,
    agent: AgentName,
    stage: Annotated[str, Option(help="practice, validation or test.")] = "practice",
    seed: Seed = None,
    param: Params = None,
    params: ParamsFile = None,
    lanes: Annotated[int | None, Option(help="Lanes for each task, in practice.")] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on with a run that died.")] = False,
) -> None:
    """Play an agent, on this machine, through a stage on a server."""
    from blindtrial._client.runner import RESUMABLE

    stage = stage.lower()
    try:
        with blindtrial.Client(server.url, server.token) as client:
            if not resume:  # which must wait for a server that is down, as this would not
                warn_if_late(client, slug, stage)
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
        words += [] if seed is None else ["--seed", str(seed)]
        words += [word for pair in param or () for word in ("--param", pair)]
        words += ["--params", str(params)] if params else []
        words += ["--url", re.sub(r"[^/]*@|[?#].*", "", server.url)] if server.url else []
        words += ["--json"] if server.as_json else []
        _explain_resume(error, stage, [*words, "--resume"], server.token)
        raise typer.Exit(130 if interrupted else 1) from None
    if server.as_json:
        print_json({"id": result.run_id, **result_to_json(result)})
    else:
        print(result)
    if stage == "test":
        keep_receipt(server.client, slug, str(result.run_id))
    causes = {why for own in result.failures.values() for why in own.values()}
    if stage != "practice" and causes & {"environment_error", "non_finite"}:
        warn("the environment failed in some lanes, so this run waits for an organizer's ruling.")
    if all_failed(result):
        raise AgentError(f"Every lane of {result.agent} failed.")


def warn_if_late(client: "blindtrial.Client", slug: str, stage: str | None) -> None:
    if stage == "test" and (cost := client.competition(slug)["stages"][stage].get("late_cost")):
        warn(f"the deadline has passed. {cost}")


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


def abandon(server: Server, run_id: RunId) -> None:
    """End your open run now.

    Its unfinished lanes fail, or all of them if it is hosted. A run that has begun stays charged.
    """
    ended = server.client.abandon(run_id)
    server.exit_if_json(ended)
    failed = sum(map(len, ended["failures"].values()))
    charge = "It stays charged" if ended["charged"] else "It is not charged"
    print(f"The {ended['stage']} run has ended, with {failed} failed lanes. {charge}.")


def runs(
    server: Server,
    slug: Slug,
    stage: Annotated[str | None, Option(help="practice, validation or test.")] = None,
    status: Annotated[str | None, Option(help="open, running, finished or failed.")] = None,
    team: Annotated[str | None, Option(help="For staff: one team's.")] = None,
    limit: Limit = 100,
) -> None:
    """List runs with their progress: your team's, or for staff everyone's."""
    stage, status = stage and stage.lower(), status and status.lower()
    found = server.client.runs(slug, stage=stage, status=status, team=team, limit=limit)
    server.exit_if_json(found)
    header = ["Run", "Team", "Stage", "Status", "Done", "Charged", "Created", "By"]
    print_rows(header, map(_run_row, found), empty="No runs.")
    say_if_cut(found, limit)


def _run_row(run: "RunSummary") -> list[str]:
    status = show_state(run["state"]) + ", own lanes" * run["own_lanes"]
    return [
        *(run["id"], run["team"], run["stage"], status, f"{run['progress']:.0%}"),
        *("yes" if run["charged"] else "no", show_time(run["created_at"])),
        run["started_by"] or "",
    ]


def receipt(
    server: Server,
    slug: Slug,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="[default: SLUG-receipt-RUN.json]")
    ] = None,
) -> None:
    """Save the signed receipt for your test run, which `verify` holds against a bundle."""
    saved = server.client.save_receipt(slug, out)
    server.exit_if_json(saved)
    print(_saved(saved["file"]))


def keep_receipt(client: "blindtrial.Client", slug: str, run_id: str) -> None:
    """Save a test run's receipt at once: later, the organizer might no longer give it."""
    try:
        print(_saved(client.save_receipt(slug, run_id=run_id)["file"]), file=sys.stderr)
    except (BlindtrialError, OSError) as error:
        if getattr(error, "code", None) != "no_receipt":
            warn(f"The run's receipt was not saved ({error}). Try again with: blindtrial receipt")


def _saved(path: str) -> str:
    return f"Saved the receipt as {path}. Keep it for: blindtrial verify BUNDLE --receipt FILE"
