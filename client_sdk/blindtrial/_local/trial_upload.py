"""Does with a submission what a server would, on this machine: `submit --check`."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from blindtrial._local.reading import read_competition
from blindtrial_envs.errors import InputError
from blindtrial_eval.hosted.libraries import (
    Libraries,
    install_more,
    installed_for,
    needs_more,
)
from blindtrial_eval.hosted.sandbox import AgentSandbox, find_sandbox
from blindtrial_eval.hosted.submission.archive import requirements_in, unpack
from blindtrial_eval.hosted.submission.manifest import Manifest
from blindtrial_eval.hosted.submission.packing import pack
from blindtrial_eval.hosted.submission.requirements import REQUIREMENTS, unmet
from blindtrial_eval.isolation.runtimes import build_runtime
from blindtrial_eval.play.result import lane_scores, nulls_for_nan
from blindtrial_eval.protocol.task import Task
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.reading import Source
from blindtrial_eval.spec.runtime_files import user_cache


@dataclass(frozen=True)
class TrialUpload:
    sandbox: AgentSandbox
    hosted: HostedSpec
    folder: Path
    manifest: Manifest
    size: int

    def play(self, competition: Source, lanes: int) -> Iterator[dict[str, Any]]:
        """The first lanes that `evaluate` would play."""
        from blindtrial_eval.hosted.lane import play_lane  # Linux only

        draw = Draw(read_competition(competition), local_secret(self.manifest.seed), "local")
        for task, lane in product([own.name for own in draw.competition.tasks], range(lanes)):
            result = play_lane(self.sandbox, self.folder, draw, task, lane)
            yield {
                "task": task,
                "lane": lane,
                "score": nulls_for_nan(lane_scores(result.outcome.trial_scores))[0],
                "failure": result.failure,
                "steps": result.steps,
                "cpu_seconds": result.cpu_seconds,
                "output": result.output,
                "error": result.error,
            }

    def rehearse(self, tasks: Iterable[Task]) -> Iterator[dict[str, Any]]:
        """As before a scored run. Only a failure gives a row, which has no lane."""
        from blindtrial_eval.hosted.lane import rehearse_submission  # Linux only

        for task in tasks:
            if failed := rehearse_submission(
                self.sandbox, self.folder, task, self.hosted, lambda: False
            ):
                blank = dict.fromkeys(("lane", "score", "steps", "cpu_seconds"))
                yield {"task": task.name, **blank, **failed._asdict()}


@contextmanager
def trial_upload(path: Path, hosted: HostedSpec) -> Iterator[TrialUpload]:
    packed = pack(path, hosted)
    with tempfile.TemporaryDirectory(prefix="blindtrial-check-") as private:
        upload, folder = Path(private, "upload.zip"), Path(private, "agent")
        upload.write_bytes(packed)
        manifest, wanted = unpack(upload, folder, hosted), requirements_in(upload, hosted)
        sandbox = find_sandbox()  # first, so that nothing is downloaded where there is none
        if hosted.runtime is None:
            if missing := unmet(wanted, installed_for(sys.executable)):
                raise InputError(
                    "This competition names no libraries, so the check uses this machine's, which "
                    f"lack what {REQUIREMENTS} asks for: {', '.join(missing[:10])}."
                )
        else:
            runtime = build_runtime(hosted.runtime, cache := user_cache())
            if needs_more(wanted, runtime, may_install=bool(hosted.install)):
                libraries = Libraries(
                    wanted=wanted, runtime=hosted.runtime, most_bytes=hosted.install_bytes
                )
                install_more(libraries, runtime, cache)
                libraries.add_to(folder, cache)
            sandbox = find_sandbox(runtime)
        yield TrialUpload(sandbox, hosted, folder, manifest, len(packed))
