"""`blindtrial jobs`: the queue, its workers, and replaying a stage. For organizers."""

import time
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from blindtrial._cli.listing import fetch_items
from blindtrial._cli.server import Slug, Token, Url, connect, show_time
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, new_app, print_json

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

    with connect(url, token) as api:
        jobs = fetch_items(api, "/jobs", competition=slug, show=show.lower())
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
    from blindtrial._client.api import route

    with connect(url, token) as api:
        job = api.post(route("jobs", job_id, "cancel"), repeatable=True)
    if as_json:
        print_json(job)
    else:
        print(f"Cancelled the {job['stage']} job of {job['team']}, free of charge.")


@app.command()
def workers(url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """List the workers that are alive."""
    with connect(url, token) as api:
        alive = api.get("/workers")
    if as_json:
        return print_json(alive)
    for worker in alive:
        since = show_time(worker["started_at"])
        print(f"{worker['name']}: {worker['busy']} of {worker['slots']} slots busy, since {since}")
        if worker["problem"]:
            print(f"  It plays baselines only. {worker['problem']}")
    if not alive:
        print("No worker is running, so jobs wait. Start one: blindtrial-server worker")


@app.command()
def replay(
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
    from blindtrial._client.api import route
    from blindtrial._progress import progress_bars

    if accept and discard:
        raise InputError("Give --accept or --discard, not both.")
    path = route("competitions", slug, "replays", stage.lower())
    with connect(url, token) as api:
        if discard:
            api.request("DELETE", path, repeatable=False)
            return print_json(None) if as_json else print("Discarded the replay.")
        view = api.post(f"{path}/accept") if accept else api.post(path, repeatable=True)
        with progress_bars([f"Replaying {stage}"], None) as show:
            while not view["ended"]:
                show([sum(run["job"]["progress"] for run in view["runs"]) / len(view["runs"])])
                time.sleep(1)
                view = api.get(path)
    if as_json:
        return print_json(view)
    for run in view["runs"]:
        _print_replayed(run)
    if accept:
        print(f"Runs replaced: {len(view['runs'])}. The old ones are kept, as refunded.")
    else:
        print("No board has changed. Run this again with --accept or --discard.")


def _print_replayed(run: Mapping[str, Any]) -> None:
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
