"""The organizer's dashboard. What changes a competition is in `actions` and `creating`."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Response, UploadFile

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.phrases import listing
from blindtrial_eval.files.sheets import csv_text, parse_sheet
from blindtrial_eval.spec.stages import ScoredStage, Stage
from blindtrial_eval.tables.roster import ROSTER_COLUMNS, TOKEN_COLUMNS, roster_of
from blindtrial_server import clock
from blindtrial_server.replies import download_response
from blindtrial_server.store.paging import Span
from blindtrial_server.usecases import (
    enrolment,
    exports,
    faults,
    jobs,
    organizers,
    people,
    runs,
    teams,
)
from blindtrial_server.usecases.exports import Table
from blindtrial_server.usecases.gradebook import Layout
from blindtrial_server.usecases.run_details import get_details
from blindtrial_server.web.audit import in_words
from blindtrial_server.web.forms import Text, checked, text_of
from blindtrial_server.web.page_request import Organizer, Paged, PageRequest, Staff, page_router
from blindtrial_server.web.site import write_site

router = page_router("/competitions/{slug}/organize")

_FIRST_FEW, _ROWS = Span(0, 10), 50


@router.get("")
def overview(slug: str, request: Staff) -> Response:
    user = request.user
    running = runs.list_runs(user, slug, _FIRST_FEW, status="running")
    recent = runs.list_runs(user, slug, _FIRST_FEW)
    return request.show_in(
        slug,
        "organize/overview",
        teams=teams.list_teams(user, slug, Span(0, 1)).total,
        running=running,
        recent=recent,
        details=get_details(user, (run.id for run in running.items + recent.items)),
        queue=jobs.list_jobs(user, slug, "queue", _FIRST_FEW),
        faulted=jobs.list_jobs(user, slug, "faulted", _FIRST_FEW),
        faults=faults.list_faults(user, slug, Span(0, _ROWS)),
        workers=jobs.list_workers(user) if user.organizes_server else None,
    )


@router.get("/runs")
def runs_page(
    slug: str,
    request: Staff,
    span: Paged,
    stage: Stage | None = None,
    team: str | None = None,
    search: str = "",
) -> Response:
    wanted: dict[str, Any] = {"stage": stage, "team": team, "search": search}
    found = runs.list_runs(request.user, slug, Span(span.offset, _ROWS), **wanted)
    details = get_details(request.user, (run.id for run in found.items))
    query = {key: value for key, value in wanted.items() if value}
    return request.show_in(slug, "organize/runs", runs=found, details=details, query=query)


@router.get("/teams")
def teams_page(slug: str, request: Staff, span: Paged, search: str = "") -> Response:
    found = teams.list_teams(request.user, slug, Span(span.offset, _ROWS), search=search)
    organizes = request.user.role == "organizer"
    codes = enrolment.list_invites(request.user, slug, Span(0, 1000)).items if organizes else []
    return request.show_in(slug, "organize/teams", teams=found, invites=codes, search=search)


@router.get("/people")
def people_page(slug: str, request: Organizer, span: Paged, search: str = "") -> Response:
    found = people.list_people(request.user, slug, Span(span.offset, _ROWS), search)
    return request.show_in(slug, "organize/people", people=found, search=search)


@router.get("/audit")
def audit_page(slug: str, request: Organizer, span: Paged) -> Response:
    entries = organizers.get_audit_log(request.user, slug, Span(span.offset, _ROWS))
    return request.show_in(slug, "organize/audit", log=entries, in_words=in_words)


@router.post("/teams")
def add_team(slug: str, request: Organizer, name: Text = "") -> Response:
    team = teams.add_team(request.user, slug, checked(teams.NewTeam, name=name).name)
    rows = [{"team": team.name, "token": team.token}]
    return show_tokens(slug, request, rows, "The team is added.")


@router.post("/roster")
def import_roster(
    slug: str, request: Organizer, file: UploadFile | None = None, solo: Text = ""
) -> Response:
    if file is None or not file.filename:
        raise InputError("Choose the roster's CSV file.")
    students = roster_of(parse_sheet(text_of(file), file.filename, expect=ROSTER_COLUMNS))
    done = enrolment.import_roster(
        request.user, slug, enrolment.Roster(students=students, solo=bool(solo))
    )
    new_teams = sum(bool(team.token) for team in done.teams)
    said = [f"New students: {done.new_students}. New teams: {new_teams}."]
    said += [f"{move.student_id} moved from {move.left} to {move.joined}." for move in done.moved]
    said += map(knows_token, dict.fromkeys(done.shared_tokens))
    if old := [person.student_id for person in done.people if not person.token]:
        said.append(f"These keep the tokens that they have: {listing(old)}.")
    if done.without_team:
        said.append(f"These have no team, and so no token: {listing(done.without_team)}.")
    rows = [dict(person) for person in done.people if person.token]
    return show_tokens(slug, request, rows, " ".join(said))


def knows_token(team: str) -> str:
    return f"Someone who left {team} still knows its token, until you reset that team."


def show_tokens(slug: str, request: PageRequest, rows: list[dict[str, Any]], said: str) -> Response:
    """The file to save is part of the page. A row without a `student_id` is a whole team's."""
    cells = ([row.get(column) for column in TOKEN_COLUMNS] for row in rows)
    download = "data:text/csv;charset=utf-8," + quote("\ufeff" + csv_text(TOKEN_COLUMNS, cells))
    values = {"rows": rows, "said": said, "download": download, "at": clock.now()}
    return request.show_in(slug, "organize/tokens", **values)


@router.post("/invites")
def invite(slug: str, request: Organizer, max_teams: Text = "") -> Response:
    most = int(max_teams) if max_teams.isdecimal() and len(max_teams) < 10 else max_teams or None
    body = checked(enrolment.InviteLimit, max_teams=most)
    made = enrolment.create_invite(request.user, slug, body.max_teams)
    return request.show_in(slug, "organize/invite", invite=made, address=request.address)


@router.get("/{table}.csv")
def download_table(
    slug: str,
    table: Table,
    request: Organizer,
    layout: Annotated[Layout, Depends()],
    stage: ScoredStage = "test",
) -> Response:
    return download_response(exports.export_table(request.user, slug, stage, table, layout))


@router.get("/site.zip")
def download_site(slug: str, request: Organizer) -> Response:
    return download_response(exports.export_site(request.user, slug, write_site))
