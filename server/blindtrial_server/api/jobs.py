from fastapi import APIRouter

from blindtrial_eval.spec.stages import ScoredStage
from blindtrial_server.api.callers import Anyone, Organizer
from blindtrial_server.contest import jobs as service
from blindtrial_server.contest.runs import find_run
from blindtrial_server.store.paging import Page, Paged
from blindtrial_server.usecases import reruns as replays
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Server
from blindtrial_server.usecases.reruns import ReplayView
from blindtrial_server.usecases.views import jobs as views
from blindtrial_server.usecases.views.jobs import JobView, OutputView, QueueView, Which, WorkerView

router = APIRouter(tags=["jobs"])

_REPLAY = "/competitions/{slug}/replays/{stage}"


@router.get("/runs/{id}/queue")
def get_queue(id: str, caller: Anyone, server: Server) -> QueueView:
    """Where a hosted run stands in the queue, and how far it has been played."""
    with server.database.read() as session:
        return views.view_queue(session, find_run(session, id, caller))


@router.get("/runs/{id}/output")
def get_output(id: str, caller: Anyone, server: Server, span: Paged) -> OutputView:
    """What a hosted agent printed. On a scored stage its team sees that only after the close."""
    with server.database.read() as session:
        return views.view_output(session, find_run(session, id, caller), caller, span)


@router.get("/jobs")
def list_jobs(
    organizer: Organizer,
    server: Server,
    span: Paged,
    competition: str | None = None,
    show: Which = "queue",
) -> Page[JobView]:
    """The queue in the order of its turns, or the jobs that met a platform fault, or all."""
    with server.database.read() as session:
        row = find_competition(session, competition) if competition else None
        return views.list_jobs(session, row, show, span)


@router.post("/jobs/{id}/cancel")
def cancel_job(id: str, organizer: Organizer, server: Server) -> JobView:
    """Stop a job, in the queue or under way. Its run is not charged."""
    with server.database.write() as session:
        return views.view_job(service.cancel_job(session, organizer, id))


@router.get("/workers")
def list_workers(organizer: Organizer, server: Server) -> list[WorkerView]:
    """The workers that have reported in the last half minute."""
    with server.database.read() as session:
        return views.list_workers(session)


@router.post(_REPLAY)
def start_replay(slug: str, stage: ScoredStage, organizer: Organizer, server: Server) -> ReplayView:
    """Play the stage's hosted entries, lost runs and baselines again. No board changes yet."""
    with server.database.write() as session:
        competition = find_competition(session, slug, lock=True)
        return replays.start_replay(session, organizer, competition, stage)


@router.get(_REPLAY)
def get_replay(slug: str, stage: ScoredStage, organizer: Organizer, server: Server) -> ReplayView:
    """How far the replay is, and the lanes whose scores it would change."""
    with server.database.read() as session:
        return replays.view_replay(session, find_competition(session, slug), stage)


@router.post(f"{_REPLAY}/accept")
def accept_replay(
    slug: str, stage: ScoredStage, organizer: Organizer, server: Server
) -> ReplayView:
    """Put the replayed runs that differ on the board, and list them. The old runs are kept."""
    with server.database.write() as session:
        competition = find_competition(session, slug, lock=True)
        return replays.accept_replay(session, server.settings, organizer, competition, stage)


@router.delete(_REPLAY, status_code=204)
def discard_replay(slug: str, stage: ScoredStage, organizer: Organizer, server: Server) -> None:
    """Stop the replay and forget its scores."""
    with server.database.write() as session:
        competition = find_competition(session, slug, lock=True)
        replays.discard_replay(session, organizer, competition, stage)
