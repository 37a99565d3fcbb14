"""The queue of hosted runs and baselines, and playing a stage's again. For organizers."""
# mypy: warn-return-any=False

import time

from blindtrial._client.api import Api, route
from blindtrial._client.methods import replies

_POLL_SECONDS = 1.0


class JobMethods:
    _api: Api

    def jobs(self, slug: str | None = None, *, show: str = "queue") -> list[replies.Job]:
        """The jobs of one competition or of all. For organizers.

        `show` is "queue" (the next turn first), "faulted" (those that met a fault) or "all".
        """
        return self._api.get_items("/jobs", competition=slug, show=show)

    def cancel_job(self, job_id: str) -> replies.Job:
        """Stop a job, in the queue or under way. Its team is not charged. For organizers."""
        return self._api.post(route("jobs", job_id, "cancel"), repeatable=True)

    def workers(self) -> list[replies.Worker]:
        """The workers that are alive. For organizers."""
        return self._api.get("/workers")

    def rerun(
        self, slug: str, stage: str, *, wait: bool = True, progress: bool | None = None
    ) -> replies.Rerun:
        """Play a stage's hosted runs again, and list the lanes that differ. For organizers.

        No board changes until `accept_rerun`. Repeating this follows the same rerun.
        """
        from blindtrial._progress import progress_bars

        rerun = self._api.post(_rerun_route(slug, stage), repeatable=True)
        with progress_bars([f"Replaying {stage}"], wait and progress) as show:
            while wait and not rerun["ended"]:
                show([sum(run["job"]["progress"] for run in rerun["runs"]) / len(rerun["runs"])])
                time.sleep(_POLL_SECONDS)
                rerun = self.rerun_status(slug, stage)
        return rerun

    def rerun_status(self, slug: str, stage: str) -> replies.Rerun:
        """How far a rerun is, and the lanes whose scores it would change. For organizers."""
        return self._api.get(_rerun_route(slug, stage))

    def accept_rerun(self, slug: str, stage: str) -> replies.Rerun:
        """Put the runs that differ on the board, and list them. For organizers."""
        return self._api.post(f"{_rerun_route(slug, stage)}/accept")

    def discard_rerun(self, slug: str, stage: str) -> None:
        """Stop a rerun and forget its scores. For organizers."""
        self._api.request("DELETE", _rerun_route(slug, stage), repeatable=False)


def _rerun_route(slug: str, stage: str) -> str:
    return route("competitions", slug, "replays", stage)
