from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from blindtrial_eval.spec.stages import ScoredStage
from blindtrial_server.api.callers import Anyone, Organizer
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.context import Server
from blindtrial_server.usecases.export_bundle import export_bundle
from blindtrial_server.usecases.export_tables import Table, export_table

router = APIRouter(prefix="/competitions/{slug}/exports", tags=["exports"])


@router.get("/{table}.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def get_table(
    slug: str,
    table: Table,
    organizer: Organizer,
    server: Server,
    stage: ScoredStage = "test",
) -> Response:
    """A board's standings, its entries' or baselines' scores lane by lane, or the gradebook."""
    with server.database.read() as session:
        competition = find_competition(session, slug)
        content = export_table(session, server.boards, competition, stage, table)
    headers = _saved_as(f"{competition.slug}-{stage}-{table}.csv")
    return Response(content, headers=headers, media_type="text/csv")


@router.get(
    "/bundle.zip", response_class=Response, responses={200: {"content": {"application/zip": {}}}}
)
def get_bundle(slug: str, caller: Anyone, server: Server) -> Response:
    """All that `blindtrial verify` needs, for organizers and teams once the secret is revealed."""
    with server.database.read() as session:
        competition = find_competition(session, slug)
        if not caller.organizer:
            caller.require_team(session, competition)
        chunks = export_bundle(session, server.boards, competition, server.settings.action_logs)
    headers = _saved_as(f"{competition.slug}-bundle.zip")
    return StreamingResponse(chunks, headers=headers, media_type="application/zip")


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
