"""Routes about the runs that the server plays, and about putting its own failures right."""

from fastapi import APIRouter

from blindtrial_eval.spec.stages import ScoredStage
from blindtrial_server.api.parameters import Anyone, Organizer, Paged, Staff
from blindtrial_server.store.paging import Page
from blindtrial_server.usecases import faults, jobs, reruns
from blindtrial_server.usecases.faults import FaultView, NewRuling
from blindtrial_server.usecases.jobs import JobView, OutputView, QueueView, Which, WorkerView
from blindtrial_server.usecases.reruns import ReplayView
from blindtrial_server.usecases.views import RunView

router = APIRouter()

# Reruns. Their paths and operation ids say `replay`.
_RERUN = "/competitions/{slug}/replays/{stage}"


@router.get("/runs/{id}/queue", tags=["jobs"])
def get_queue(id: str, user: Anyone) -> QueueView:
    """Where a hosted run stands in the queue, and how far it has been played."""
    return jobs.get_queue(user, id)


@router.get("/runs/{id}/output", tags=["jobs"])
def get_output(id: str, user: Anyone, span: Paged) -> OutputView:
    """What a hosted agent printed. On a scored stage its team sees that only after the close."""
    return jobs.get_output(user, id, span)


@router.get("/jobs", tags=["jobs"])
def list_jobs(
    user: Staff, span: Paged, competition: str | None = None, show: Which = "queue"
) -> Page[JobView]:
    """The queue in the order of its turns, or the jobs that met a platform fault, or all."""
    return jobs.list_jobs(user, competition, show, span)


@router.post("/jobs/{id}/cancel", tags=["jobs"])
def cancel_job(id: str, user: Organizer) -> JobView:
    """Stop a job, in the queue or under way. Its run is not charged."""
    return jobs.cancel_job(user, id)


@router.get("/workers", tags=["jobs"])
def list_workers(user: Organizer) -> list[WorkerView]:
    """The workers that have reported in the last half minute."""
    return jobs.list_workers(user)


@router.post(_RERUN, tags=["jobs"])
def start_replay(slug: str, stage: ScoredStage, user: Organizer) -> ReplayView:
    """Play the stage's hosted entries, lost runs and baselines again. No board changes yet."""
    return reruns.start_rerun(user, slug, stage)


@router.get(_RERUN, tags=["jobs"])
def get_replay(slug: str, stage: ScoredStage, user: Organizer) -> ReplayView:
    """How far the replay is, and the lanes whose scores it would change."""
    return reruns.get_rerun(user, slug, stage)


@router.post(f"{_RERUN}/accept", tags=["jobs"])
def accept_replay(slug: str, stage: ScoredStage, user: Organizer) -> ReplayView:
    """Put the replayed runs that differ on the board, and list them. The old runs are kept."""
    return reruns.accept_rerun(user, slug, stage)


@router.delete(_RERUN, status_code=204, tags=["jobs"])
def discard_replay(slug: str, stage: ScoredStage, user: Organizer) -> None:
    """Stop the replay and forget its scores."""
    reruns.discard_rerun(user, slug, stage)


@router.get("/competitions/{slug}/faults", tags=["faults"])
def list_faults(slug: str, span: Paged, user: Staff) -> Page[FaultView]:
    """The open faults, oldest first. Those of the test stage hold the seal and the reveal."""
    return faults.list_faults(user, slug, span)


@router.post("/runs/{id}/ruling", tags=["faults"])
def rule_on_fault(id: str, body: NewRuling, user: Organizer) -> RunView:
    """Settle a run's open fault. Repeating a ruling is harmless."""
    return faults.rule_on_fault(user, id, body)
