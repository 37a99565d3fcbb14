from typing import Any

from fastapi import APIRouter, Request, Response

from blindtrial_eval.spec.stages import ScoredStage
from blindtrial_server.api.parameters import Anyone, Organizer
from blindtrial_server.replies import download_response
from blindtrial_server.usecases import exports
from blindtrial_server.usecases.views.csv_tables import Table

router = APIRouter(prefix="/competitions/{slug}/exports", tags=["exports"])

_ZIP: dict[str, Any] = {"content": {"application/zip": {}}}


@router.get("/{table}.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def get_table(slug: str, table: Table, user: Organizer, stage: ScoredStage = "test") -> Response:
    """A board's standings, its entries' or baselines' scores lane by lane, or the gradebook."""
    return download_response(exports.export_table(user, slug, stage, table))


@router.get("/bundle.zip", response_class=Response, responses={200: _ZIP})
def get_bundle(slug: str, user: Anyone) -> Response:
    """All that `blindtrial verify` needs, for organizers and teams once the secret is revealed."""
    return download_response(exports.export_bundle(user, slug))


@router.get("/site.zip", response_class=Response, responses={200: _ZIP})
def get_site(slug: str, user: Organizer, request: Request) -> Response:
    """The final board as static pages, with nothing in them that a visitor may not see."""
    return download_response(exports.export_site(user, slug, request.app.state.write_site))
