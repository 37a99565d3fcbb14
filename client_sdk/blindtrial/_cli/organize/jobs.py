"""`blindtrial jobs`: the queue, its workers, and rerunning a stage. For organizers."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from blindtrial._cli.options import Slug, Token, Url, connect
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, new_app, print_json, show_time

app = new_app("Watch and control the hosted runs and baselines that the server plays.")

_CHANGES_SHOWN = 5


@app.command("list")
def list_jobs(
    slug: Annotated[str | None, typer.Argument(help="[default: every competition]")] = None,
    show: Annotated[
        str, typer.Option(help="queue, faulted (those that met a platform fault) or all.")
    ] = "queue",
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """List the queue, the next turn first."""
    from blindtrial_eval.reports.grids import printable

    with connect(url, token) as client:
        jobs = client.jobs(slug, show=show.lower())
    if as_json:
        return print_json(jobs)
    for job in jobs:
        what = f"{job['play']} {job['stage']} {'replay' if job['replay'] else 'run'}"
        state = f"{job['progress']:.0%} played" if job["status"] == "running" else job["status"]
        print(f"{job['id']}  {job['competition']}, {job['team']}, {what}: {state}")
        if job["fault"]:
            print(printable(f"  Platform faults: {job['faults']}. The latest: {job['fault']}"))
    if not jobs:
        print("The queue is empty." if show.lower() == "queue" else "No jobs.")


@app.command()
def cancel(
    job_id: Annotated[str, typer.Argument(metavar="JOB_ID")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Stop a job, in the queue or under way. Its team is not charged."""

    with connect(url, token) as client:
        job = client.cancel_job(job_id)
    if as_json:
        print_json(job)
    else:
        print(f"Cancelled the {job['stage']} job of {job['team']}, free of charge.")


@app.command()
def workers(url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """List the workers that are alive."""
    with connect(url, token) as client:
        alive = client.workers()
    if as_json:
        return print_json(alive)
    for worker in alive:
        since = show_time(worker["started_at"])
        print(f"{worker['name']}: {worker['busy']} of {worker['slots']} slots busy, since {since}")
        if worker["problem"]:
            print(f"  It plays baselines only. {worker['problem']}")
    if not alive:
        print("No worker is running, so jobs wait. Start one: blindtrial-server worker")


@app.command("replay")
def rerun(
    slug: Slug,
    stage: Annotated[str, typer.Option(help="validation or test.")],
    accept: Annotated[
        bool, typer.Option("--accept", help="Put the replay's scores on the board.")
    ] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Forget the replay.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Play a stage's hosted runs again and show what differs. No board changes until --accept."""

    if accept and discard:
        raise InputError("Give --accept or --discard, not both.")
    stage = stage.lower()
    with connect(url, token) as client:
        if discard:
            client.discard_rerun(slug, stage)
            return print_json(None) if as_json else print("Discarded the replay.")
        view = client.accept_rerun(slug, stage) if accept else client.rerun(slug, stage)
    if as_json:
        return print_json(view)
    for run in view["runs"]:
        _print_rerun(run)
    if accept:
        print(f"Runs replaced: {len(view['runs'])}. The old ones are kept, as refunded.")
    else:
        print("No board has changed. Run this again with --accept or --discard.")


def _print_rerun(run: Mapping[str, Any]) -> None:
    from blindtrial_eval.reports.grids import printable

    job = run["job"]
    if run["changed"] is None:
        return print(printable(f"{job['team']}: the replay {job['status']}. {job['fault'] or ''}"))
    lost = "its run was lost to a platform fault; " if run["lost"] else ""
    changed = f"lanes that differ: {run['changed']}" if run["changed"] else "no score differs"
    print(f"{job['team']}: {lost}{changed}")
    for change in run["changes"][:_CHANGES_SHOWN]:
        before, after = (
            "no score" if change[k] is None else change[k] for k in ("before", "after")
        )
        print(f"  {change['task']}, lane {change['lane']}: {before} → {after}")
