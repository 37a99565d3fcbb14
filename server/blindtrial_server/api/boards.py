from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field

from blindtrial_eval.spec.stages import ScoredStage, Stage
from blindtrial_eval.stats.result import Ranking
from blindtrial_server.api.parameters import BEARER, Anyone, Paged, token_hash_of
from blindtrial_server.store.paging import Page
from blindtrial_server.store.tables import Status
from blindtrial_server.usecases import boards, runs
from blindtrial_server.usecases.boards import EntryCurves, EntryScores
from blindtrial_server.usecases.views.runs import RunSummary

router = APIRouter(prefix="/competitions/{slug}")


class Leaderboard(Ranking):
    """A ranking whose entries also have `play` and `own_lanes`. A sealed one lists none."""

    competition: str
    stage: str
    sealed: bool
    waiting_for: Annotated[list[str], Field(description="What keeps it from being final.")]
    void_lanes: Annotated[dict[str, list[int]], Field(description="They count for nobody.")]


@router.get("/leaderboard", tags=["boards"], response_model=Leaderboard, dependencies=[BEARER])
async def get_leaderboard(
    slug: str, request: Request, stage: ScoredStage | None = None
) -> Response:
    """A stage's board; by default the test board once it is unsealed, until then validation's."""
    gzipped = "gzip" in request.headers.get("accept-encoding", "")
    server, token_hash = request.app.state.context, token_hash_of(request)
    body = await boards.get_leaderboard(server, token_hash, slug, stage, gzipped=gzipped)
    headers = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"} if gzipped else None
    return Response(body, headers=headers, media_type="application/json")


@router.get("/runs", tags=["dashboards"])
def list_runs(
    slug: str,
    span: Paged,
    user: Anyone,
    stage: Stage | None = None,
    status: Status | None = None,
    team: str | None = None,
) -> Page[RunSummary]:
    """Runs with their progress, newest first: a team's own, or for an organizer everyone's."""
    return runs.list_runs(user, slug, span, stage=stage, status=status, team=team)


@router.get("/scores", tags=["dashboards"])
def list_scores(slug: str, stage: ScoredStage, span: Paged, user: Anyone) -> Page[EntryScores]:
    """Each lane's score, for each entry of a board that is not sealed."""
    return boards.list_scores(user, slug, stage, span)


@router.get("/curves", tags=["dashboards"])
def list_curves(slug: str, stage: ScoredStage, span: Paged, user: Anyone) -> Page[EntryCurves]:
    """The mean learning curve of each entry of a board that is not sealed."""
    return boards.list_curves(user, slug, stage, span)
