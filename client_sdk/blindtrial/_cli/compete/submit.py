"""`blindtrial submit`, `submissions`, `nominate` and `output`."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from blindtrial._cli.compete.agent_options import result_to_json
from blindtrial._cli.compete.runs import keep_receipt, warn_if_late
from blindtrial._cli.options import RunId, Slug
from blindtrial._cli.printing import show_state
from blindtrial._cli.server import Server
from blindtrial_envs.errors import AgentError, InputError, RefusedError
from blindtrial_eval.reports.grids import printable
from blindtrial_eval.terminal.commands import print_json, show_time, warn

if TYPE_CHECKING:
    from blindtrial import Client
    from blindtrial._client.methods.replies import Printed, Run

_LANES_SHOWN = 3
_LANES_CHECKED = 2
_CHARACTERS_SHOWN = 4000


def submit(
    server: Server,
    slug: Slug,
    path: Annotated[Path, Argument(help="A .py file, file.py:Name, a folder or a zip.")],
    stage: Annotated[
        str | None, Option(help="practice, validation or test. [default: practice]")
    ] = None,
    wait: Annotated[
        bool, Option("--wait", help="Show the queue and progress, then the result.")
    ] = False,
    nominate: Annotated[
        bool, Option("--nominate", help="Have it played as your test run at the close.")
    ] = False,
    check: Annotated[
        bool, Option("--check", help="Only try it in a sandbox on this machine.")
    ] = False,
) -> None:
    """Upload an agent for the server to play in a sandbox."""
    from blindtrial import Client
    from blindtrial._client.methods.submissions import submission_name
    from blindtrial_eval.spec.arguments import check_stage

    stage = stage.lower() if stage else None if nominate else "practice"
    if stage:
        check_stage(stage)
    if nominate and stage == "test":
        raise InputError("--stage test plays it now, and --nominate at the close; choose one.")
    if wait and not stage:
        raise InputError("A nomination is played only at the close. Add --stage to play it now.")
    if check:
        return check_submission(server.client, slug, path, as_json=server.as_json)
    warn_if_late(server.client, slug, stage)
    accepted = server.client.submit(slug, path, stage=stage, nominate=nominate)
    if server.as_json and not wait:
        return print_json(accepted)
    name, say = submission_name(path), sys.stderr if wait else sys.stdout
    print(f"Submitted {name} as {accepted['id']}.", file=say)
    if nominate:
        print("It will be your test run at the close, unless you play one before.", file=say)
        if not stage and all(own["status"] != "finished" for own in accepted["runs"]):
            warn("it has never finished a run here. Try it first: submit it with --wait.")
    if not (run := accepted["run"]):
        return
    if not wait:
        return print(f"Its {stage} run is {run['id']}. To follow it: blindtrial submissions {slug}")
    with Client(server.url, server.token) as client:  # patient enough to outlast a server's restart
        try:
            run = client.wait(run["id"], progress=True, name=name)
        except KeyboardInterrupt:
            print(f"The run goes on. To give it up: blindtrial abandon {run['id']}", file=say)
            raise typer.Exit(130) from None
        _report(client, run, accepted["id"], name, server.as_json)


def _report(client: "Client", run: "Run", submission_id: str, name: str, as_json: bool) -> None:
    result = client.result(run["id"], name=name)
    if as_json:
        about = {key: dict(run)[key] for key in ("id", "status", "reason", "charged")}
        print_json({**about, "submission": submission_id, **result_to_json(result)})
    elif not run["reason"]:
        print(result)
    printed = client.output(run["id"], limit=_LANES_SHOWN)
    for item in printed["items"]:
        print(_describe_output(item), file=sys.stderr)
    if printed["total"] > _LANES_SHOWN:
        print(f"What the other lanes printed: blindtrial output {run['id']}", file=sys.stderr)
    if run["stage"] == "test":
        keep_receipt(client, run["competition"], run["id"])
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


def _quoted(mark: str, text: str) -> list[str]:
    """An agent's escape codes must not reach the terminal."""
    return [f"  {mark} {printable(line)}" for line in text.expandtabs().splitlines()]


def _describe_output(printed: "Printed") -> str:
    where = f"{printed['task']}, lane {printed['lane']}" if printed["task"] else "The rehearsal"
    return "\n".join([f"{where}:", *_quoted("|", printed["text"])])


def check_submission(client: "Client", slug: str, path: Path, *, as_json: bool = False) -> None:
    """`submit --check`. Raises `AgentError` at the first lane that fails, having printed it."""
    from blindtrial._client.kit.writing import can_be_built
    from blindtrial._local.trial_upload import TrialUpload, trial_upload
    from blindtrial_eval.protocol.task import task_from_json
    from blindtrial_eval.spec.hosted import HostedSpec

    competition, rows = client.competition(slug), []
    hosted = HostedSpec.model_validate(competition["file"].get("hosted", {}))
    playable = all(map(can_be_built, competition["file"]["tasks"]))

    def lanes(upload: TrialUpload) -> Iterator[dict[str, Any]]:
        if playable:
            with tempfile.TemporaryDirectory() as folder:
                yield from upload.play(client.fetch(slug, folder)["path"], _LANES_CHECKED)
        yield from upload.rehearse(map(task_from_json, competition["tasks"]))

    with trial_upload(path, hosted) as upload:
        name = upload.manifest.name
        print(f"Packed {name} into {upload.size / 1024:,.1f} KiB.", file=sys.stderr)
        for row in lanes(upload):
            rows.append(row)
            if not as_json:
                _print_checked_lane(row, hosted.cpu_seconds)
            if row["failure"]:
                break
    failure = rows[-1]["failure"] if rows else None
    if as_json:
        print_json({"agent": name, "bytes": upload.size, "passed": not failure, "lanes": rows})
    if failure:
        raise AgentError(f"{name} failed its check ({failure}). Nothing was submitted.")
    if not playable:
        warn(f"the environment is hidden, so {name} met only made-up observations. Try practice.")
    if not as_json:
        whose = "the competition's" if hosted.runtime else "this machine's"
        print(f"{name} passed, with {whose} libraries. Nothing was submitted.")


def _print_checked_lane(row: Mapping[str, Any], cpu_limit: float) -> None:
    ending = f"failed ({row['failure']})" if row["failure"] else f"scored {row['score']:,.6g}"
    if row["lane"] is None:
        print(f"{row['task']}, on made-up observations: {ending}")
    else:
        steps, used = f"{row['steps']:,} step{'s' * (row['steps'] != 1)}", row["cpu_seconds"]
        print(
            f"{row['task']}, lane {row['lane']}: {ending} after {steps}, "
            f"using {used:.2f} of {cpu_limit:g} s of CPU"
        )
    if len(output := row["output"]) > _CHARACTERS_SHOWN:
        output = f"[the last {_CHARACTERS_SHOWN:,} characters]\n{output[-_CHARACTERS_SHOWN:]}"
    for line in _quoted("|", output) + _quoted("!", row["error"] or ""):
        print(line)
    sys.stdout.flush()


def output(server: Server, run_id: RunId) -> None:
    """Show what a hosted run's agent printed, and its errors."""
    printed = server.client.output(run_id)
    sealed, items = printed["sealed"], printed["items"]
    server.exit_if_json({"sealed": sealed, "items": items})
    for item in items:
        print(_describe_output(item))
    if sealed:
        print("What a scored run prints is sealed until the close. Practice shows it at once.")
    elif not items:
        print("It printed nothing.")


def submissions(server: Server, slug: Slug) -> None:
    """List your submissions and their runs; for an organizer, every team's."""
    found = server.client.submissions(slug)
    server.exit_if_json(found)
    for own in found:
        state = own["nomination_state"]
        nominated = f"; at the close: {show_state(state)}" if state else ""
        when = show_time(own["uploaded_at"])
        print(f"{own['id']}  {own['name']} of {own['team']}, {when}{nominated}")
        for run in own["runs"]:
            played = f", {run['progress']:.0%} played" * (run["status"] == "running")
            print(f"  {run['stage']} run {run['id']}: {show_state(run['state'])}{played}")
    if not found:
        print(f"Nothing has been submitted. To begin: blindtrial submit {slug} agent.py --wait")


def nominate(
    server: Server,
    slug: Slug,
    submission: Annotated[str | None, Argument(help="Its id, as `submissions` lists it.")] = None,
    withdraw: Annotated[bool, Option("--withdraw", help="Nominate nothing.")] = False,
) -> None:
    """Choose the submission that is played as your test run at the close."""
    if withdraw == bool(submission):
        raise InputError(f"Name a submission (blindtrial submissions {slug}), or give --withdraw.")
    chosen = server.client.nominate(slug, submission) if submission else None
    if withdraw:
        server.client.withdraw_nomination(slug)
    server.exit_if_json(chosen)
    if chosen:
        print(f"{chosen['name']} will be your test run at the close, unless you play one before.")
    else:
        print("Nothing will be played for you at the close.")
