"""`blindtrial submit`, `submissions`, `nominate` and `output`."""

import sys
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blindtrial._cli.compete.agent_options import result_to_json
from blindtrial._cli.compete.receipt import keep_receipt
from blindtrial._cli.listing import fetch_items
from blindtrial._cli.server import Slug, Token, Url, connect, show_time
from blindtrial_envs.errors import AgentError, InputError, RefusedError
from blindtrial_eval.terminal.commands import Json, print_json, warn

if TYPE_CHECKING:
    from blindtrial._client.api import Api

_POLL_SECONDS = 0.5
_LANES_SHOWN = 3


def submit(
    slug: Slug,
    path: Annotated[Path, typer.Argument(help="A .py file, file.py:Name, a folder or a zip.")],
    stage: Annotated[
        str | None, typer.Option(help="practice, validation or test. [default: practice]")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Show the queue and progress, then the result.")
    ] = False,
    nominate: Annotated[
        bool,
        typer.Option("--nominate", help="Have it played as your test run at the close."),
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Only try it in a sandbox on this machine.")
    ] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Upload an agent for the server to play in a sandbox."""
    from blindtrial._cli.compete.submit_check import check_submission
    from blindtrial._client.api import Api, route
    from blindtrial_eval.hosted.submission.packing import pack
    from blindtrial_eval.spec.arguments import check_stage
    from blindtrial_eval.spec.hosted import HostedSpec

    stage = stage.lower() if stage else None if nominate else "practice"
    if stage:
        check_stage(stage)
    if nominate and stage == "test":
        raise InputError("--stage test plays it now, and --nominate at the close; choose one.")
    if wait and not stage:
        raise InputError("A nomination is played only at the close. Add --stage to play it now.")
    with connect(url, token) as api:
        file = api.get(route("competitions", slug))["file"]
        if check:
            return check_submission(path, file, as_json=as_json)
        packed = pack(path, HostedSpec.model_construct(**file.get("hosted", {})))
        name = path.resolve().name.partition(":")[0].removesuffix(".py").removesuffix(".zip")
        query = {"name": f"{name}.zip", "nominate": nominate} | ({"stage": stage} if stage else {})
        accepted = api.request(
            "POST",
            route("competitions", slug, "submissions"),
            # Sent again after its run has ended, it would be charged again.
            repeatable=stage != "validation",
            params=query,
            content=packed,
            headers={"Content-Type": "application/zip"},
        ).json()
    if as_json and not wait:
        return print_json(accepted)
    say = sys.stderr if wait else sys.stdout
    print(f"Submitted {name} as {accepted['id']}.", file=say)
    if nominate:
        print("It will be your test run at the close, unless you play one before.", file=say)
        if not stage and all(run["status"] != "finished" for run in accepted["runs"]):
            warn("it has never finished a run here. Try it first: submit it with --wait.")
    if wait:
        with closing(Api(url, token)) as api:
            _wait(api, accepted["run"]["id"], name)
            _report(api, accepted, name, as_json)
    elif run := accepted["run"]:
        print(f"Its {stage} run is {run['id']}. To follow it: blindtrial submissions {slug}")


def _wait(api: "Api", run_id: str, name: str) -> None:
    from blindtrial._client.api import route
    from blindtrial._progress import progress_bars

    path, told = route("runs", run_id, "queue"), ""
    try:
        while (queue := api.get(path))["status"] == "queued":
            if (line := _describe_queue(queue)) != told:
                print(told := line, file=sys.stderr)
            time.sleep(_POLL_SECONDS)
        with progress_bars([f"{name}, hosted"], True) as show:
            while (queue := api.get(path))["status"] == "running":
                show([queue["progress"]])
                time.sleep(_POLL_SECONDS)
            show([queue["progress"]])
    except KeyboardInterrupt:
        print(f"The run goes on. To give it up: blindtrial abandon {run_id}", file=sys.stderr)
        raise typer.Exit(130) from None


def _describe_queue(queue: Mapping[str, Any]) -> str:
    if not queue["slots"]:
        return "Queued. No worker is running just now; the run keeps its place."
    return f"Queued, with {queue['ahead']} run{'s' * (queue['ahead'] != 1)} ahead."


def _report(api: "Api", accepted: Mapping[str, Any], name: str, as_json: bool) -> None:
    from blindtrial._client.api import route
    from blindtrial._client.results import fetch_result

    run = api.get(route("runs", accepted["run"]["id"]))
    result = fetch_result(api, run, name)
    if as_json:
        about = {key: run[key] for key in ("id", "status", "reason", "charged")}
        print_json({**about, "submission": accepted["id"], **result_to_json(result)})
    elif not run["reason"]:
        print(result)
    printed = api.get(route("runs", run["id"], "output"), limit=_LANES_SHOWN)
    for item in printed["items"]:
        print(_quote(item), file=sys.stderr)
    if printed["total"] > _LANES_SHOWN:
        print(f"What the other lanes printed: blindtrial output {run['id']}", file=sys.stderr)
    if run["stage"] == "test":
        keep_receipt(api, run["id"])
    if run["reason"] == "rehearsal":
        raise AgentError(f"{name} failed on made-up observations, so nothing was charged.")
    if run["reason"]:
        charge = "It stays charged" if run["charged"] else "It is not charged"
        raise RefusedError(f"The run was ended early ({run['reason']}). {charge}.", "run_ended")
    if causes := Counter(why for lanes in result.failures.values() for why in lanes.values()):
        counts = ", ".join(f"{why} ({count})" for why, count in causes.most_common())
        sealed = " What they printed is sealed until the close." if printed["sealed"] else ""
        print(f"Why lanes failed: {counts}.{sealed}", file=sys.stderr)
    if run["status"] == "failed":
        raise typer.Exit(1)


def _quote(printed: Mapping[str, Any]) -> str:
    """An agent's escape codes must not reach the terminal."""
    from blindtrial_eval.reports.grids import printable

    where = f"{printed['task']}, lane {printed['lane']}" if printed["task"] else "The rehearsal"
    lines = [f"  | {printable(line)}" for line in printed["text"].expandtabs().splitlines()]
    return "\n".join([f"{where}:", *lines])


def output(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Show what a hosted run's agent printed, and its errors."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        path = route("runs", run_id, "output")
        sealed, items = api.get(path, limit=1)["sealed"], fetch_items(api, path)
    if as_json:
        return print_json({"sealed": sealed, "items": items})
    for item in items:
        print(_quote(item))
    if sealed:
        print("What a scored run prints is sealed until the close. Practice shows it at once.")
    elif not items:
        print("It printed nothing.")


def submissions(slug: Slug, url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """List your submissions and their runs; for an organizer, every team's."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        found = fetch_items(api, route("competitions", slug, "submissions"))
    if as_json:
        return print_json(found)
    for own in found:
        nominated = f", nominated ({own['nomination']})" if own["nomination"] else ""
        when = show_time(own["uploaded_at"])
        print(f"{own['id']}  {own['name']} of {own['team']}, {when}{nominated}")
        for run in own["runs"]:
            states = {"open": "queued", "running": f"{run['progress']:.0%} played"}
            state = states.get(run["status"], run["status"])
            reason = f" ({run['reason']})" if run["reason"] else ""
            print(f"  {run['stage']} run {run['id']}: {state}{reason}")
    if not found:
        print(f"Nothing has been submitted. To begin: blindtrial submit {slug} agent.py --wait")


def nominate(
    slug: Slug,
    submission: Annotated[
        str | None, typer.Argument(help="Its id, as `submissions` lists it.")
    ] = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Nominate nothing.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Choose the submission that is played as your test run at the close."""
    from blindtrial._client.api import route

    if withdraw == bool(submission):
        raise InputError(f"Name a submission (blindtrial submissions {slug}), or give --withdraw.")
    with connect(url, token) as api:
        path, chosen = route("competitions", slug, "nomination"), None
        if withdraw:
            api.request("DELETE", path, repeatable=True)
        else:
            body = {"submission": submission}
            chosen = api.request("PUT", path, repeatable=True, json=body).json()
    if as_json:
        print_json(chosen)
    elif chosen:
        print(f"{chosen['name']} will be your test run at the close, unless you play one before.")
    else:
        print("Nothing will be played for you at the close.")
