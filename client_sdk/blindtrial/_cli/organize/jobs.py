"""`blindtrial jobs`: the queue, its workers, and rerunning a stage. For organizers."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, Option

from blindtrial._cli.options import Slug
from blindtrial._cli.server import Server
from blindtrial_envs.errors import InputError
from blindtrial_eval.reports.grids import printable
from blindtrial_eval.terminal.commands import new_app, show_time

app = new_app("Watch and control the hosted runs and baselines that the server plays.")

_CHANGES_SHOWN = 5


@app.command("list")
def list_jobs(
    server: Server,
    slug: Annotated[str | None, Argument(help="[default: every competition]")] = None,
    show: Annotated[
        str, Option(help="queue, faulted (those that met a platform fault) or all.")
    ] = "queue",
) -> None:
    """List the queue, the next turn first."""
    jobs = server.client.jobs(slug, show=show.lower())
    server.exit_if_json(jobs)
    for job in jobs:
        what = f"{job['play']} {job['stage']} {'replay' if job['replay'] else 'run'}"
        state = f"{job['progress']:.0%} played" if job["status"] == "running" else job["status"]
        print(f"{job['id']}  {job['competition']}, {job['team']}, {what}: {state}")
        if job["fault"]:
            print(printable(f"  Platform faults: {job['faults']}. The latest: {job['fault']}"))
    if not jobs:
        print("The queue is empty." if show.lower() == "queue" else "No jobs.")


@app.command()
def cancel(server: Server, job_id: Annotated[str, Argument(metavar="JOB_ID")]) -> None:
    """Stop a job, in the queue or under way. Its team is not charged."""
    job = server.client.cancel_job(job_id)
    server.exit_if_json(job)
    print(f"Cancelled the {job['stage']} job of {job['team']}, free of charge.")


@app.command()
def workers(server: Server) -> None:
    """List the workers that are alive."""
    alive = server.client.workers()
    server.exit_if_json(alive)
    for worker in alive:
        since = show_time(worker["started_at"])
        print(f"{worker['name']}: {worker['busy']} of {worker['slots']} slots busy, since {since}")
        if worker["problem"]:
            print(f"  It plays baselines only. {worker['problem']}")
    if not alive:
        print("No worker is running, so jobs wait. Start one: blindtrial-server worker")


@app.command("replay")
def rerun(
    server: Server,
    slug: Slug,
    stage: Annotated[str, Option(help="validation or test.")],
    accept: Annotated[
        bool, Option("--accept", help="Put the replay's scores on the board.")
    ] = False,
    discard: Annotated[bool, Option("--discard", help="Forget the replay.")] = False,
) -> None:
    """Play a stage's hosted runs again and show what differs. No board changes until --accept."""
    if accept and discard:
        raise InputError("Give --accept or --discard, not both.")
    stage = stage.lower()
    if discard:
        server.client.discard_rerun(slug, stage)
        server.exit_if_json(None)
        return print("Discarded the replay.")
    view = server.client.accept_rerun(slug, stage) if accept else server.client.rerun(slug, stage)
    server.exit_if_json(view)
    for run in view["runs"]:
        _print_rerun(run)
    if accept:
        print(f"Runs replaced: {len(view['runs'])}. The old ones are kept, as refunded.")
    else:
        print("No board has changed. Run this again with --accept or --discard.")


def _print_rerun(run: Mapping[str, Any]) -> None:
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
