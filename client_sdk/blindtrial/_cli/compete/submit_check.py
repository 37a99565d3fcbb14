"""`blindtrial submit --check`: the server's packing and sandbox, on this machine."""

import sys
import tempfile
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blindtrial_envs.errors import AgentError
from blindtrial_eval.reports.grids import printable
from blindtrial_eval.terminal.commands import print_json

if TYPE_CHECKING:
    from blindtrial_eval.hosted.lane import LaneResult

_LANES_PLAYED = 2
_OUTPUT_SHOWN = 4000


def check_submission(path: Path, competition: Mapping[str, Any], *, as_json: bool = False) -> None:
    """Play the first lanes of each task and print what happened.

    Raises `AgentError` at the first lane that fails, having printed it.
    """
    from blindtrial_eval.hosted.sandbox import find_sandbox
    from blindtrial_eval.hosted.submission.archive import unpack
    from blindtrial_eval.hosted.submission.packing import pack
    from blindtrial_eval.spec.draws import Draw, local_secret
    from blindtrial_eval.spec.reading import read_competition

    spec = read_competition(competition)
    packed = pack(path, spec.hosted)
    with tempfile.TemporaryDirectory(prefix="blindtrial-check-") as private:
        upload, folder = Path(private, "upload.zip"), Path(private, "agent")
        upload.write_bytes(packed)
        name = unpack(upload, folder, spec.hosted).name
        print(f"Packed {name} into {len(packed) / 1024:,.1f} KiB.", file=sys.stderr)
        sandbox = find_sandbox()
        # Only now: it cannot be imported on a system that has no sandbox.
        from blindtrial_eval.hosted.lane import play_lane

        draw, rows = Draw(spec, local_secret(0), "local"), []
        for task, lane in product([task.name for task in spec.tasks], range(_LANES_PLAYED)):
            rows.append(row := _row(task, lane, play_lane(sandbox, folder, draw, task, lane)))
            if not as_json:
                _print_row(row, spec.hosted.cpu_seconds)
            if row["failure"]:
                break
    failure = rows[-1]["failure"]
    if as_json:
        print_json({"agent": name, "bytes": len(packed), "passed": not failure, "lanes": rows})
    if failure:
        raise AgentError(f"{name} failed its check ({failure}). Nothing was submitted.")
    if not as_json:
        print(f"{name} passed, with this machine's libraries. Nothing was submitted.")


def _row(task: str, lane: int, result: "LaneResult") -> dict[str, Any]:
    from blindtrial_eval.play.result import lane_scores, nulls_for_nan

    return {
        "task": task,
        "lane": lane,
        "score": nulls_for_nan(lane_scores(result.outcome.trial_scores))[0],
        "failure": result.failure,
        "steps": result.steps,
        "cpu_seconds": result.cpu_seconds,
        "output": result.output,
        "error": result.error,
    }


def _print_row(row: Mapping[str, Any], cpu_limit: float) -> None:
    ending = f"failed ({row['failure']})" if row["failure"] else f"scored {row['score']:,.6g}"
    print(
        f"{row['task']}, lane {row['lane']}: {ending} after {row['steps']:,} "
        f"step{'s' * (row['steps'] != 1)}, using {row['cpu_seconds']:.2f} of {cpu_limit:g} s of CPU"
    )
    if len(output := row["output"]) > _OUTPUT_SHOWN:
        output = f"[the last {_OUTPUT_SHOWN:,} characters]\n{output[-_OUTPUT_SHOWN:]}"
    for mark, text in (("|", output), ("!", row["error"] or "")):
        for line in text.expandtabs().splitlines():
            # An agent's escape codes must not reach the terminal.
            print(f"  {mark}", printable(line))
    sys.stdout.flush()
