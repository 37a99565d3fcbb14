"""A team's own pages: its runs, quotas and submissions."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Query, Response, UploadFile

from blindtrial_envs.errors import InputError
from blindtrial_eval.play.result import Outcome, lane_scores
from blindtrial_eval.spec.fields import Section
from blindtrial_eval.spec.stages import Stage
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.errors import refusal
from blindtrial_server.replies import download_response
from blindtrial_server.store.paging import Span
from blindtrial_server.usecases import runs, submissions, teams
from blindtrial_server.usecases.exports import Download
from blindtrial_server.usecases.run_details import get_details
from blindtrial_server.usecases.series import get_series
from blindtrial_server.usecases.submissions import UploadRequest, accept_upload, require_within
from blindtrial_server.web.forms import Text, checked
from blindtrial_server.web.page_request import (
    Paged,
    PageRequest,
    PageRoute,
    SignedIn,
    go_to,
    page_router,
    require_session,
)
from blindtrial_server.web.views.lanes import MAX_MARKS, curve_chart

router = page_router()

_TEAM = "/competitions/{slug}/team"
_ROWS, _UPLOADS, _RUNS_OF_AN_UPLOAD = 20, 10, 5
# Room for a form's other fields and boundaries, beside its file.
_FORM_BYTES = 2**16

Offset = Annotated[int, Query(ge=0, le=10**9)]


class _UploadRoute(PageRoute):
    """The server's limit on bodies skips this path, so the size is checked before any is read."""

    def check_head(self, request: PageRequest) -> None:
        super().check_head(request)
        require_session(request)
        limits = teams.get_own_team(request.user, request.http.path_params["slug"]).upload_limits
        headers = request.http.headers
        if "content-length" not in headers or "transfer-encoding" in headers:
            raise refusal(411, "length_required", "The upload must state its length.")
        require_within(limits, int(headers["content-length"]) - _FORM_BYTES)


class _Upload(Section):
    play: Stage | Literal["nominate"]


@router.get(_TEAM)
def team_page(slug: str, request: SignedIn, span: Paged, uploads: Offset = 0) -> Response:
    user = request.user
    team = teams.get_own_team(user, slug)
    listed = runs.list_runs(user, slug, Span(span.offset, _ROWS))
    files = submissions.list_submissions(user, slug, Span(uploads, _UPLOADS))
    shown = listed.items + [run for file in files.items for run in file.runs[:_RUNS_OF_AN_UPLOAD]]
    return request.show_in(
        slug,
        "team",
        series=get_series(user, request.viewer.series) if request.viewer.series else None,
        disqualified=team.disqualified,
        upload_mb=team.upload_limits.upload_mb,
        runs=listed,
        submissions=files,
        runs_shown=_RUNS_OF_AN_UPLOAD,
        nomination=submissions.get_nomination(user, slug),
        details=get_details(user, (run.id for run in shown)),
    )


async def upload(
    slug: str, request: SignedIn, play: Text = "", file: UploadFile | None = None
) -> Response:
    if file is None or not file.filename:
        raise InputError("Choose a .py file or a zip to upload.")
    wanted = checked(_Upload, play=play).play
    # The one test run is only kept here. It starts after a page that asks first.
    stage = wanted if wanted == "practice" or wanted == "validation" else None
    asked = UploadRequest(file.filename, stage, nominate=wanted == "nominate")
    accepted, _ = await accept_upload(request.user, slug, asked, _chunks(file))
    if wanted == "test":
        return go_to(f"/competitions/{slug}/team/confirm", action="test", target=accepted.id)
    return go_to(f"/runs/{accepted.run.id}" if accepted.run else f"/competitions/{slug}/team")


router.add_api_route(
    f"{_TEAM}/submissions", upload, methods=["POST"], route_class_override=_UploadRoute
)


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(2**20):
        yield chunk


@router.get("/runs/{id}")
def run_page(id: str, request: SignedIn, span: Paged) -> Response:
    """For the run's team and for staff."""
    report = runs.get_report(request.user, id, Span(span.offset, _ROWS))
    results = {task.name: _results(task, outcome) for task, outcome in report.outcomes}
    details = get_details(request.user, [id])[id]
    return request.show(
        "run", **report._asdict(), results=results, details=details, shown_lanes=MAX_MARKS
    )


@router.get("/runs/{id}/receipt.json")
def download_receipt(id: str, request: SignedIn) -> Response:
    receipt = runs.get_receipt(request.user, id)
    name = f"{receipt.competition}-receipt-{receipt.run[:8]}.json"
    content = receipt.model_dump_json(indent=2).encode()
    return download_response(Download(name, "application/json", content))


def _results(task: TaskSpec, outcome: Outcome) -> dict[str, Any]:
    """A metric has no mean once a lane has failed: that of the others would flatter the run."""
    finished = ~np.isnan(lane_scores(outcome.trial_scores))
    return {
        "metrics": {
            name: float(np.nanmean(own)) if finished.all() else None
            for name, own in outcome.trial_metrics.items()
        },
        "finished": int(finished.sum()),
        "curves": curve_chart(task, [outcome.curve]),
    }
