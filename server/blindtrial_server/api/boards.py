"""Routes that read a competition's results, as JSON or as files."""

from typing import Annotated, Any, NotRequired

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from blindtrial_eval.spec.stages import ScoredStage, Stage
from blindtrial_eval.stats.result import Pair, Ranking
from blindtrial_server.api.parameters import BEARER, Anyone, Organizer, Paged, token_hash_of
from blindtrial_server.contest.grades import Grade
from blindtrial_server.replies import download_response
from blindtrial_server.store.paging import Page
from blindtrial_server.store.rows import Status
from blindtrial_server.usecases import boards, exports, grades, runs
from blindtrial_server.usecases.boards import EntryCurves, EntryScores, PairPage
from blindtrial_server.usecases.exports import Table
from blindtrial_server.usecases.gradebook import Layout
from blindtrial_server.usecases.views import RunSummary

router = APIRouter(prefix="/competitions/{slug}")

_CSV: dict[str, Any] = {"content": {"text/csv": {}}}
_ZIP: dict[str, Any] = {"content": {"application/zip": {}}}


class Leaderboard(Ranking):
    """A ranking whose entries also have `play` and `own_lanes`. A sealed one lists none.

    Above 200 entries it has `pair_count` and `neighbour_pairs` in place of `pairs`.
    """

    pairs: NotRequired[list[Pair]]  # type: ignore[misc]
    pair_count: NotRequired[int]
    neighbour_pairs: NotRequired[Annotated[list[Pair], Field(description="Each with the next.")]]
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


@router.get("/pairs", tags=["boards"])
def list_pairs(
    slug: str, span: Paged, user: Anyone, stage: ScoredStage | None = None, entry: str | None = None
) -> PairPage:
    """The pairs of a board that is not sealed: all in its order, or one entry's with each rival."""
    return boards.list_pairs(user, slug, stage, entry, span)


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


@router.get("/grades", tags=["dashboards"])
def list_grades(slug: str, span: Paged, user: Anyone, stage: ScoredStage = "test") -> Page[Grade]:
    """The caller's own grade, or for an organizer everyone's. On validation it is a forecast."""
    return grades.list_grades(user, slug, stage, span)


@router.get(
    "/exports/{table}.csv", tags=["exports"], response_class=Response, responses={200: _CSV}
)
def get_table(
    slug: str,
    table: Table,
    user: Organizer,
    layout: Annotated[Layout, Depends()],
    stage: ScoredStage = "test",
) -> Response:
    """A board's standings, its entries' or baselines' scores lane by lane, or the gradebook."""
    return download_response(exports.export_table(user, slug, stage, table, layout))


@router.get("/exports/bundle.zip", tags=["exports"], response_class=Response, responses={200: _ZIP})
async def get_bundle(slug: str, user: Anyone) -> Response:
    """All that `blindtrial verify` needs, for anyone once the secret is revealed."""
    return download_response(await exports.export_bundle(user, slug))


@router.get("/exports/site.zip", tags=["exports"], response_class=Response, responses={200: _ZIP})
def get_site(slug: str, user: Organizer, request: Request) -> Response:
    """The final board as static pages, with nothing in them that a visitor may not see."""
    return download_response(exports.export_site(user, slug, request.app.state.write_site))
