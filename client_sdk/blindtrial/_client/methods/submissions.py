"""Uploading agents for the server to play, and following their runs."""
# mypy: warn-return-any=False

import sys
import time
from pathlib import Path

from blindtrial._client.api import REPLY_SECONDS, Api, route, without_none
from blindtrial._client.bodies import FilePath
from blindtrial._client.methods import replies
from blindtrial._client.saved_files import download_all
from blindtrial_eval.spec.arguments import check_stage

_POLL_SECONDS = 0.5


class SubmissionMethods:
    _api: Api

    def submit(
        self, slug: str, path: FilePath, *, stage: str | None = None, nominate: bool = False
    ) -> replies.NewSubmission:
        """Upload an agent, from a .py file, file.py:Name, a folder or a zip, and queue its `run`.

        `stage` is by default practice. `nominate` has it played as your test run at the close,
        and then nothing is played now unless you name a stage.
        """
        from blindtrial_eval.hosted.submission.packing import pack
        from blindtrial_eval.isolation.installer import BUDGET_SECONDS
        from blindtrial_eval.spec.hosted import HostedSpec

        stage = stage or (None if nominate else "practice")
        if stage:
            check_stage(stage)
        limits = self._api.get(route("competitions", slug))["file"].get("hosted", {})
        query = {"name": f"{submission_name(path)}.zip", "nominate": nominate, "stage": stage}
        return self._api.call(
            "POST",
            route("competitions", slug, "submissions"),
            # Sent again after its run has ended, it would be charged again.
            repeatable=stage != "validation",
            params=without_none(query),
            content=pack(path, HostedSpec.model_construct(**limits)),
            headers={"Content-Type": "application/zip"},
            # The server may first resolve and install its requirements.
            timeout=REPLY_SECONDS + 2 * BUDGET_SECONDS * bool(limits.get("install")),
        )

    def queue(self, run_id: str) -> replies.QueuePlace:
        """Where a hosted run stands in the queue, and how far it has been played."""
        return self._api.get(route("runs", run_id, "queue"))

    def wait(
        self, run_id: str, *, progress: bool | None = None, name: str = "Your agent"
    ) -> replies.Run:
        """Wait for a hosted run to end, however long it takes. `result` then gives its scores.

        `progress` shows the queue and then a bar with this `name`; by default in a terminal.
        """
        from blindtrial._progress import progress_bars, shows_progress

        shown = ""
        while (place := self.queue(run_id))["status"] == "queued":
            if (line := _describe_queue(place)) != shown and shows_progress(progress):
                print(shown := line, file=sys.stderr)
            time.sleep(_POLL_SECONDS)
        with progress_bars([f"{name}, hosted"], progress) as show:
            while (place := self.queue(run_id))["status"] == "running":
                show([place["progress"]])
                time.sleep(_POLL_SECONDS)
            show([place["progress"]])
        return self._api.get(route("runs", run_id))

    def output(self, run_id: str, *, limit: int | None = None) -> replies.Output:
        """What a hosted run's lanes printed. A scored run's is `sealed` until the close."""
        pages = self._api.get_pages(route("runs", run_id, "output"), limit)
        return {"sealed": pages["sealed"], "items": pages["items"], "total": pages["total"]}

    def submissions(self, slug: str) -> list[replies.Submission]:
        """Submissions and their runs, newest first: your team's, or for an organizer everyone's."""
        return self._api.get_items(route("competitions", slug, "submissions"))

    def download_submission(self, slug: str, submission_id: str, out: FilePath) -> Path:
        """Save what was uploaded as the zip `out`, or as ID.zip if `out` is a folder."""
        place = Path(out, f"{submission_id}.zip") if Path(out).is_dir() else Path(out)
        path = route("competitions", slug, "submissions", submission_id, "zip")
        download_all(self._api, {path: place})
        return place

    def nominate(self, slug: str, submission_id: str) -> replies.Submission:
        """Choose the submission that is played as your test run at the close."""
        path, body = route("competitions", slug, "nomination"), {"submission": submission_id}
        return self._api.call("PUT", path, repeatable=True, json=body)

    def withdraw_nomination(self, slug: str) -> None:
        """Have nothing played for you at the close."""
        self._api.request("DELETE", route("competitions", slug, "nomination"), repeatable=True)


def submission_name(path: FilePath) -> str:
    """Name a submission after its file or folder.

    >>> submission_name("agents/sarsa.py:Tuned")
    'sarsa'
    """
    return Path(path).resolve().name.partition(":")[0].removesuffix(".py").removesuffix(".zip")


def _describe_queue(place: replies.QueuePlace) -> str:
    if not place["slots"]:
        return "Queued. No worker is running just now; the run keeps its place."
    return f"Queued, with {place['ahead']} run{'s' * (place['ahead'] != 1)} ahead."
