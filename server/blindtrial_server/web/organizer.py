"""The organizer's dashboard. What changes a competition is in `actions` and `creating`."""

from urllib.parse import quote

from fastapi import Response, UploadFile

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import csv_text, parse_sheet
from blindtrial_eval.spec.stages import ScoredStage, Stage
from blindtrial_eval.tables.roster import ROSTER_COLUMNS, roster_of
from blindtrial_server.api import exports, teams
from blindtrial_server.api.competitions import get_competition
from blindtrial_server.contest.audit import audit_log
from blindtrial_server.store.paging import Paged, Span
from blindtrial_server.usecases.competitions import find_competition
from blindtrial_server.usecases.export_tables import Table
from blindtrial_server.usecases.faults import list_faults
from blindtrial_server.usecases.invites import list_invites
from blindtrial_server.usecases.lists import list_runs
from blindtrial_server.usecases.views.competitions import view_competition
from blindtrial_server.usecases.views.jobs import list_jobs, list_workers
from blindtrial_server.usecases.views.teams import list_teams
from blindtrial_server.web import site
from blindtrial_server.web.forms import Text, checked, text_of
from blindtrial_server.web.visits import OrganizerVisit, Visit, page_router

router = page_router("/competitions/{slug}/organize")

_GLANCE, _ROWS = Span(0, 10), 50


@router.get("")
def overview(slug: str, visit: OrganizerVisit) -> Response:
    with visit.server.database.read() as session:
        competition, caller = find_competition(session, slug), visit.caller
        values = {
            "about": view_competition(session, competition, caller),
            "teams": list_teams(session, competition, Span(0, 1)).total,
            "running": list_runs(session, competition, caller, _GLANCE, status="running"),
            "recent": list_runs(session, competition, caller, _GLANCE),
            "queue": list_jobs(session, competition, "queue", _GLANCE),
            "faulted": list_jobs(session, competition, "faulted", _GLANCE),
            "faults": list_faults(session, competition, _GLANCE),
            "workers": list_workers(session),
        }
    return visit.show("organize/overview", **values)


@router.get("/runs")
def runs_page(
    slug: str,
    visit: OrganizerVisit,
    span: Paged,
    stage: Stage | None = None,
    team: str | None = None,
) -> Response:
    with visit.server.database.read() as session:
        competition, rows = find_competition(session, slug), Span(span.offset, _ROWS)
        about = view_competition(session, competition, visit.caller)
        runs = list_runs(session, competition, visit.caller, rows, stage=stage, team=team)
    return visit.show("organize/runs", about=about, runs=runs, stage=stage, team=team)


@router.get("/teams")
def teams_page(slug: str, visit: OrganizerVisit, span: Paged) -> Response:
    with visit.server.database.read() as session:
        competition = find_competition(session, slug)
        values = {
            "about": view_competition(session, competition, visit.caller),
            "teams": list_teams(session, competition, Span(span.offset, _ROWS)),
            "invites": list_invites(session, competition, Span(0, 1000)).items,
        }
    return visit.show("organize/teams", **values)


@router.get("/audit")
def audit_page(slug: str, visit: OrganizerVisit, span: Paged) -> Response:
    with visit.server.database.read() as session:
        competition = find_competition(session, slug)
        about = view_competition(session, competition, visit.caller)
        log = audit_log(session, competition, Span(span.offset, _ROWS))
    return visit.show("organize/audit", about=about, log=log)


@router.post("/teams")
def add_team(slug: str, visit: OrganizerVisit, name: Text = "") -> Response:
    team = teams.add_team(slug, checked(teams.NewTeam, name=name), visit.organizer, visit.server)
    return show_tokens(slug, visit, [(team.name, "", team.token)], "The team is added.")


@router.post("/roster")
def import_roster(slug: str, visit: OrganizerVisit, file: UploadFile | None = None) -> Response:
    if file is None or not file.filename:
        raise InputError("Choose the roster's CSV file.")
    students = roster_of(parse_sheet(text_of(file), file.filename, expect=ROSTER_COLUMNS))
    done = teams.import_roster(slug, teams.Roster(students=students), visit.organizer, visit.server)
    rows = [(team.name, " ".join(team.students), team.token) for team in done.teams if team.token]
    said = [f"New students: {done.new_students}. New teams: {len(rows)}."]
    said += [f"{move.student_id} moved from {move.left} to {move.joined}." for move in done.moved]
    return show_tokens(slug, visit, rows, " ".join(said))


def show_tokens(slug: str, visit: Visit, rows: list[tuple[str, str, str]], said: str) -> Response:
    """The server keeps only their hashes, so the file to save is part of the page."""
    sheet = "\ufeff" + csv_text(["team", "students", "token"], rows)
    return visit.show(
        "organize/tokens",
        about=get_competition(slug, visit.caller, visit.server),
        rows=rows,
        said=said,
        download=f"data:text/csv;charset=utf-8,{quote(sheet)}",
    )


@router.post("/invites")
def invite(slug: str, visit: OrganizerVisit, max_teams: Text = "") -> Response:
    most = int(max_teams) if max_teams.isdecimal() and len(max_teams) < 10 else max_teams or None
    body = checked(teams.InviteLimit, max_teams=most)
    made = teams.create_invite(slug, visit.organizer, visit.server, body)
    about = get_competition(slug, visit.caller, visit.server)
    return visit.show("organize/invite", about=about, invite=made, address=visit.address)


@router.get("/{table}.csv")
def download_table(
    slug: str, table: Table, visit: OrganizerVisit, stage: ScoredStage = "test"
) -> Response:
    return exports.get_table(slug, table, visit.organizer, visit.server, stage)


@router.get("/bundle.zip")
def download_bundle(slug: str, visit: OrganizerVisit) -> Response:
    return exports.get_bundle(slug, visit.caller, visit.server)


@router.get("/site.zip")
def download_site(slug: str, visit: OrganizerVisit) -> Response:
    return site.get_site(slug, visit.organizer, visit.server)
