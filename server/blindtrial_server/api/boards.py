import asyncio
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field

from blindtrial_eval.spec.stages import ScoredStage
from blindtrial_eval.stats.result import Ranking
from blindtrial_server.api.callers import BEARER
from blindtrial_server.contest.callers import identify
from blindtrial_server.contest.tokens import bearer_hash
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Server

router = APIRouter(tags=["boards"])


class Leaderboard(Ranking):
    """A ranking whose entries also have `play` and `own_lanes`. A sealed one lists none."""

    competition: str
    stage: str
    sealed: bool
    waiting_for: Annotated[list[str], Field(description="What keeps it from being final.")]
    void_lanes: Annotated[dict[str, list[int]], Field(description="They count for nobody.")]


@router.get("/competitions/{slug}/leaderboard", response_model=Leaderboard, dependencies=[BEARER])
async def get_leaderboard(
    slug: str,
    server: Server,
    request: Request,
    stage: ScoredStage | None = None,
) -> Response:
    """A stage's board; by default the test board once it is unsealed, until then validation's."""
    zipped = "gzip" in request.headers.get("accept-encoding", "")

    def read() -> bytes:
        with server.database.read() as session:
            identify(session, bearer_hash(request.headers.get("authorization")))
            board = server.boards.polled(session, find_competition(session, slug), stage)
        return board.gzipped_json if zipped else board.json

    # Threads of its own, or the board would queue behind a crowd that starts or ends its runs.
    body = await asyncio.get_running_loop().run_in_executor(server.boards.readers, read)
    headers = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"} if zipped else None
    return Response(body, headers=headers, media_type="application/json")
