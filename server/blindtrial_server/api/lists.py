from fastapi import APIRouter

from blindtrial_eval.spec.stages import ScoredStage, Stage
from blindtrial_server.api.callers import Anyone
from blindtrial_server.store.paging import Page, Paged
from blindtrial_server.store.tables import Status
from blindtrial_server.usecases import lists as service
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Server
from blindtrial_server.usecases.views.runs import RunSummary

router = APIRouter(prefix="/competitions/{slug}", tags=["dashboards"])


@router.get("/runs")
def list_runs(
    slug: str,
    span: Paged,
    caller: Anyone,
    server: Server,
    stage: Stage | None = None,
    status: Status | None = None,
    team: str | None = None,
) -> Page[RunSummary]:
    """Runs with their progress, newest first: a team's own, or for an organizer everyone's."""
    with server.database.read() as session:
        competition = find_competition(session, slug)
        return service.list_runs(
            session, competition, caller, span, stage=stage, status=status, team=team
        )


@router.get("/scores")
def list_scores(
    slug: str, stage: ScoredStage, span: Paged, caller: Anyone, server: Server
) -> Page[service.EntryScores]:
    """Each lane's score, for each entry of a board that is not sealed."""
    with server.database.read() as session:
        return service.list_scores(session, find_competition(session, slug), caller, stage, span)


@router.get("/curves")
def list_curves(
    slug: str, stage: ScoredStage, span: Paged, caller: Anyone, server: Server
) -> Page[service.EntryCurves]:
    """The mean learning curve of each entry of a board that is not sealed."""
    with server.database.read() as session:
        return service.list_curves(session, find_competition(session, slug), caller, stage, span)
