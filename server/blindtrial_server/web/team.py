"""A team's own pages: its runs, quotas and submissions."""

from collections.abc import AsyncIterator
from typing import Any

import numpy as np
from fastapi import Response
from starlette.datastructures import UploadFile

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
from blindtrial_server.usecases.submissions import UploadRequest, accept_upload, require_within
from blindtrial_server.web.forms import Text, checked
from blindtrial_server.web.page_request import (
    Anyone,
    Paged,
    PageRequest,
    PageRoute,
    SignedIn,
    check_form_key,
    go_to,
    page_router,
)
from blindtrial_server.web.views.lanes import MAX_MARKS, curve_chart

router = page_router()

_TEAM = "/competitions/{slug}/team"
_ROWS = 20
# Room for a form's other fields and boundaries, beside its file.
_FORM_BYTES = 2**16


class _UploadRoute(PageRoute):
    def check_head(self, request: PageRequest) -> None:
        super().check_head(request)
        _check_size(request.http.path_params["slug"], request)


uploads = page_router(route=_UploadRoute)


class _Upload(Section):
    stage: Stage | None


@router.get(_TEAM)
def team_page(slug: str, request: SignedIn, span: Paged) -> Response:
    team = teams.get_own_team(request.user, slug)
    return request.show_in(
        slug,
        "team",
        disqualified=team.disqualified,
        upload_mb=team.upload_limits.upload_mb,
        runs=runs.list_runs(request.user, slug, Span(span.offset, _ROWS)),
        submissions=submissions.list_submissions(request.user, slug, Span(0, 100)),
    )


@uploads.post(f"{_TEAM}/submissions")
async def upload(slug: str, request: Anyone) -> Response:
    """The server's limit on bodies skips this path, so the size is checked before any is read."""
    async with request.http.form(max_files=1, max_fields=8) as form:
        await check_form_key(request)
        file, play = form.get("file"), form.get("play")
        if not isinstance(file, UploadFile) or not file.filename:
            raise InputError("Choose a .py file or a zip to upload.")
        stage = checked(_Upload, stage=None if play == "nominate" else play).stage
        wanted = UploadRequest(file.filename, stage, nominate=stage is None)
        accepted, _ = await accept_upload(request.user, slug, wanted, _chunks(file))
    return go_to(f"/runs/{accepted.run.id}" if accepted.run else request.viewer.home)


def _check_size(slug: str, request: PageRequest) -> None:
    if request.viewer.name is None:
        raise refusal(401, "signed_out", "Sign in to upload.")
    limits = teams.get_own_team(request.user, slug).upload_limits
    headers = request.http.headers
    if "content-length" not in headers or "transfer-encoding" in headers:
        raise refusal(411, "length_required", "The upload must state its length.")
    require_within(limits, int(headers["content-length"]) - _FORM_BYTES)


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(2**20):
        yield chunk


@router.post(f"{_TEAM}/nomination")
def nominate(slug: str, request: SignedIn, submission: Text = "") -> Response:
    """With no submission, the nomination is withdrawn."""
    if submission:
        body = checked(submissions.Nomination, submission=submission)
        submissions.nominate_submission(request.user, slug, body.submission)
    else:
        submissions.withdraw_nomination(request.user, slug)
    return go_to(f"{request.viewer.home}#submissions")


@router.get("/runs/{id}")
def run_page(id: str, request: SignedIn, span: Paged) -> Response:
    """For the run's team and for organizers."""
    report = runs.get_report(request.user, id, Span(span.offset, _ROWS))
    results = {task.name: _results(task, outcome) for task, outcome in report.outcomes}
    return request.show("run", **report._asdict(), results=results, shown_lanes=MAX_MARKS)


@router.get("/runs/{id}/receipt.json")
def download_receipt(id: str, request: SignedIn) -> Response:
    receipt = runs.get_receipt(request.user, id)
    name = f"{receipt.competition}-receipt-{receipt.run[:8]}.json"
    content = receipt.model_dump_json(indent=2).encode()
    return download_response(Download(name, "application/json", content))


def _results(task: TaskSpec, outcome: Outcome) -> dict[str, Any]:
    scores = lane_scores(outcome.trial_scores)
    finished = scores[~np.isnan(scores)]
    return {
        "mean": float(finished.mean()) if len(finished) else None,
        "metrics": {
            name: float(np.nanmean(own)) if len(finished) else None
            for name, own in outcome.trial_metrics.items()
        },
        "finished": len(finished),
        "curves": curve_chart(task, [outcome.curve]),
    }


router.include_router(uploads)
