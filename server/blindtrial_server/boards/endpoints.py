from fastapi import APIRouter, Request, Response

from blindtrial_eval.spec.stages import ScoredStage
from blindtrial_eval.stats.result import Ranking
from blindtrial_server.access.callers import Anyone
from blindtrial_server.competitions.service import find_competition
from blindtrial_server.context import Server

router = APIRouter(tags=["boards"])


class Leaderboard(Ranking):
    """A ranking. Each entry also says, in `play`, how it was played. A sealed one lists none."""

    competition: str
    stage: str
    sealed: bool


@router.get("/competitions/{slug}/leaderboard", response_model=Leaderboard)
def get_leaderboard(
    slug: str,
    caller: Anyone,
    server: Server,
    request: Request,
    stage: ScoredStage | None = None,
) -> Response:
    """A stage's board; by default the test board once it is unsealed, until then validation's."""
    with server.database.read() as session:
        board = server.boards.board(session, find_competition(session, slug), stage)
    if "gzip" not in request.headers.get("accept-encoding", ""):
        return Response(board.json, media_type="application/json")
    headers = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"}
    return Response(board.gzipped_json, headers=headers, media_type="application/json")
