"""Marks, pending grades, late days and the gradebook's forms."""

import pytest
import tomli_w
from scipy.stats import binom, norm

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_eval.spec.reading import parse_competition
from blindtrial_server.contest.deadlines import forgive_downtime
from blindtrial_server.contest.run_endings import end_run
from blindtrial_server.store.tables import RunRow
from tests.support.courses import Course, add_staff
from tests.support.jobs import ByHand, submit, upload
from tests.support.organizing import (
    amend,
    brief_competition,
    cli,
    cli_json,
    csv_rows,
    play,
    play_for,
    reveal,
    to_team,
    view,
)
from tests.support.server import ok, refused, serving, wait_until

LANES = 12
DUE = "2030-03-01T12:00:00Z"
# From this start nobody arrives in two steps, so the baseline scores -2 in every lane.
TASK = {"theta": {"start": "fixed"}}
GRADING = {"points": {"dice": 40}, "targets": [{"points": 60, "reach": 5}]}
FILE = {
    "task": TASK,
    "baselines": [{"name": "dice", "agent": "random"}],
    "test": {"lanes": LANES, "closes": DUE},
    "grading": GRADING,
}
LATE = FILE | {"grading": GRADING | {"late_days": 2, "late_penalty": 0.25}}
NAN = float("nan")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home"), workers=0, requests_per_second=1e6) as host:
        yield host


@pytest.fixture(autouse=True)
def _before_the_close(clock):
    clock.set("2030-02-20T12:00:00Z")


def start(host, file=FILE, **changes):
    course = Course(host, **file | changes)
    ByHand(host).drain()
    return course


def grades(course, slug=None, holder=None, stage="test"):
    http = course.player(holder).http if holder else course.host.admin
    reply = http.get(f"/competitions/{slug or course.slug}/grades", params={"stage": stage})
    return {own["student_id"] or own["team"]: own for own in ok(reply)["items"]}


def points(course, slug=None):
    return {who: (own["points"], own["status"]) for who, own in grades(course, slug).items()}


def gradebook(course, **query):
    return course.host.admin.get(f"/competitions/{course.slug}/exports/gradebook.csv", params=query)


@pytest.mark.parametrize(
    ("scores", "earned", "words"),
    [
        (5, 100, "won 12 lanes, lost 0, tied 0; corrected p 0.00049"),  # 2 / 2**12
        (4.99, 40, "Nothing for a mean score of at least 5 (its mean is 4.99)"),
        ([100] * 9 + [-3] * 3, 60, "won 9 lanes, lost 3, tied 0, which may be luck"),
        # The finished lanes' mean is far above the target, and so is the board's.
        ([100] * 11 + [NAN], 40, "at least 5 (1 lane failed)"),
        (NAN, 0, "won 0 lanes, lost 12"),
        (-2, 0, "won 0 lanes, lost 0, tied 12"),
    ],
)
def test_marks_follow_the_board(host, scores, earned, words):
    course = start(host, task=TASK | {"failure_score": 1000}, pseudonyms=True)
    play_for(course.player("Owls"), "test", scores)
    host.close_competition(course.slug)
    assert points(course) == {
        "s101": (earned, "final"),
        "s102": (earned, "final"),
        "s103": (0, "final"),
    }
    assert words in grades(course)["s101"]["reason"]


def test_a_target_on_a_cost_is_reached_from_above(host):
    metrics = [{"name": "steps", "better": "lower"}]
    targets = [{"points": 2**i, "metric": "steps", "reach": i + 1} for i in range(3)]
    course = start(host, task=TASK | {"metrics": metrics}, grading={"targets": targets})
    play(course.player("Owls"), "test")
    host.close_competition(course.slug)
    marks = grades(course)["s101"]["marks"]
    assert [mark["earned"] for mark in marks] == [False, True, True]
    assert marks[0]["goal"] == "a mean steps of at most 1"


def test_a_grade_is_pending_while_a_baseline_or_a_fault_is(host, clock):
    course = Course(host, **LATE)
    play_for(course.player("Owls"), "test", 9)
    clock.set("2030-03-01T13:00:00Z")
    assert set(points(course).values()) == {(None, "pending")}
    assert "waits for 1 baseline to be played" in grades(course)["s101"]["reason"]
    assert csv_rows(gradebook(course, series=True).content)[0]["total"] == ""
    refused(gradebook(course, form="canvas"), 409, "sealed")

    ByHand(host).drain()
    late = play_for(course.player("Bats"), "test", 9)
    with host.session() as session:
        run = session.get_one(RunRow, late.id)
        run.fault, run.team.competition.revision = "environment", 1000
    assert points(course)["s101"] == (100, "provisional")
    assert grades(course)["s103"]["reason"] == "Pending: its run has a fault that awaits a ruling."
    refused(reveal(host, course.slug), 409, "sealed")

    # A baseline that is added later leaves the board open, but nobody's mark against it is known.
    more = [*FILE["baselines"], {"name": "coin", "agent": "random", "seed": 1}]
    ok(amend(host, course.slug, baselines=more, grading={"points": {"coin": 40}}))
    assert grades(course)["s101"]["reason"] == "Pending: coin has no result on the board."


def test_a_team_sees_the_rules_and_only_its_own_forecast(host):
    course = start(host)
    assert view(host, course.slug)["grading"][0] == "40 points for beating dice."
    assert parse_competition(view(host, course.slug)["file"]).grading.out_of == 100
    play_for(course.player("Owls"), "validation", 3)
    [(who, own)] = grades(course, holder="s102", stage="validation").items()
    assert (who, own["points"], own["status"]) == ("s102", 40, "forecast")
    assert list(grades(course, holder="Bats", stage="validation")) == ["Bats"]
    play_for(course.player("Owls"), "test", 9)
    sealed = grades(course, holder="s102")["s102"]
    assert (sealed["points"], sealed["marks"]) == (None, [])
    path, other = f"/competitions/{course.slug}/grades", Course(host)
    refused(host.visitor.get(path), 401, "token_missing")
    for token in (add_staff(host, role="assistant"), other.tokens["s101"], other.tokens["Owls"]):
        refused(host.http(token).get(path), 403, "forbidden")
    refused(host.admin.get(f"/competitions/{other.slug}/grades"), 409, "not_graded")


def test_late_days_hold_the_reveal_but_not_the_seal(host, clock):
    course = start(host, LATE)
    slug, bats = course.slug, course.player("Bats")
    play_for(course.player("Owls"), "test", 9)
    clock.set("2030-03-04T12:30:00Z")
    about = view(host, slug)
    assert (about["sealed"], about["waiting_for"]) == (False, ["1 team that may still enter late"])
    assert about["stages"]["test"]["late_until"] == "2030-03-06T12:00:00Z"
    assert points(course)["s103"] == (None, "pending")
    refused(reveal(host, slug), 409, "sealed")
    ok(bats.ask("practice"))

    run = play_for(bats, "test", 9)
    assert run.view()["own_lanes"]
    own = grades(course)["s103"]
    assert (own["points"], own["status"], own["late_days"]) == (50, "final", 4)
    assert own["reason"].endswith("4 days late: 2 from the allowance, 2 costing 50% of 100.")
    # An extension forgives days, even one that is over when it is given.
    ok(to_team(bats, "extension", closes="2030-03-03T13:00:00Z"))
    own = grades(course)["s103"]
    assert (own["points"], own["late_days"], own["late_days_left"]) == (100, 1, 1)
    ok(reveal(host, slug))


def test_a_late_run_under_way_seals_nothing_and_late_days_end(host, clock):
    course = start(host, LATE)
    clock.set("2030-03-02T12:00:00Z")
    run = course.player("Owls").open("test")
    run.step(0)
    assert run.view()["own_lanes"] and not view(host, course.slug)["sealed"]
    assert grades(course)["s101"]["reason"] == "Pending: its run has not ended."
    clock.set("2030-03-06T12:00:01Z")
    message = refused(course.player("Bats").ask("test"), 409, "stage_closed")["message"]
    assert "accepted until 2030-03-06 12:00:00 UTC" in message
    assert grades(course)["s103"]["points"] == 0


def test_a_late_run_that_is_kept_open_pays_for_the_days_until_its_last_step(host, clock):
    course = start(host, LATE)
    clock.set("2030-03-01T12:01:00Z")
    kept, dropped = (course.player(team).open("test") for team in ("Owls", "Bats"))
    for run in (kept, dropped):
        run.step(0)
    clock.set("2030-03-04T11:00:00Z")
    with host.session() as session:
        forgive_downtime(session)
    kept.step(1, [0] * LANES)
    for team, run in (("Owls", kept), ("Bats", dropped)):
        ok(course.player(team).http.post(f"/runs/{run.id}/abandon"))
    assert [own["late_days"] for own in grades(course).values()] == [3, 3, 1]


def test_a_run_that_is_played_again_is_as_late_as_the_one_that_was_lost(host, clock):
    course = start(host, LATE)
    owls, bats = course.player("Owls"), course.player("Bats")
    for team, moment in ((owls, "2030-03-01T11:00:00Z"), (bats, "2030-03-04T11:00:00Z")):
        clock.set(moment)
        run = team.open("test")
        run.step(0)
        with host.session() as session:
            end_run(session, session.get_one(RunRow, run.id), "platform_fault")
        ok(host.admin.post(f"/runs/{run.id}/ruling", json={"ruling": "again"}))
        clock.advance(days=2)
        play_for(team, "test", 9)

    def standing():
        return [(own["points"], own["late_days"]) for own in grades(course).values()]

    assert standing() == [(100, 0), (100, 0), (75, 3)]
    assert ok(to_team(bats, "extension", closes="2030-03-03T12:00:00Z"))["late_days"] == 1
    assert standing() == [(100, 0), (100, 0), (100, 1)]


def test_forgiving_late_days_does_not_cut_off_the_run_that_is_played_again(host, clock):
    bats = start(host, LATE).player("Bats")
    clock.set("2030-03-04T11:00:00Z")
    (lost := bats.open("test")).step(0)
    with host.session() as session:
        end_run(session, session.get_one(RunRow, lost.id), "platform_fault")
    ok(host.admin.post(f"/runs/{lost.id}/ruling", json={"ruling": "again"}))
    clock.advance(days=2)
    (again := bats.open("test")).step(0)
    assert ok(to_team(bats, "extension", closes="2030-03-04T12:00:00Z"))["late_days"] == 0
    assert again.view()["status"] == "running"
    assert ok(to_team(bats, "extension", closes=None))["late_days"] == 3


def test_run_and_submit_say_what_being_late_costs(hosting, host, clock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agent.py").write_text("def act(observation): return 0")
    course = start(host, LATE)
    second = course.assign(**LATE)

    def said(holder, *words):
        env = host.env() | {"BLINDTRIAL_TOKEN": course.tokens[holder]}
        return " ".join(cli(*words, "--stage", "test", env=env).stderr.split())

    assert "late" not in said("s101", "run", second, "random")
    clock.set("2030-03-02T11:00:00Z")
    assert "1 day late: 1 from the allowance." in said("s103", "run", course.slug, "random")
    clock.set("2030-03-04T11:00:00Z")
    cost = "3 days late: 1 from the allowance, 2 costing 50% of the points earned."
    assert cost in said("Bats", "submit", second, "agent.py")


def test_a_nomination_is_on_time_and_none_is_taken_late(hosting, host, clock):
    course = start(host, LATE, test={"lanes": 1, "closes": DUE}, validation={"lanes": 1})
    owls, bats = course.player("Owls"), course.player("Bats")
    ok(upload(owls, stage=None, nominate=True))
    validation = submit(bats)
    ByHand(host).drain()
    clock.set("2030-03-02T13:00:00Z")
    refused(upload(bats, stage=None, nominate=True), 409, "stage_closed")
    wait_until(lambda: owls.quota("test")["used"] or ByHand(host).drain())
    # Its output could tell it of G, while it may still enter.
    assert not view(host, course.slug)["sealed"]
    assert ok(bats.http.get(f"/runs/{validation}/output"))["sealed"]
    submit(bats, stage="test")
    ByHand(host).drain()
    assert not ok(bats.http.get(f"/runs/{validation}/output"))["sealed"]
    assert [own["late_days"] for own in grades(course).values()] == [0, 0, 2]
    entries = host.board(course.slug, "test")["entries"]
    assert {own["name"]: own["own_lanes"] for own in entries} == {"Owls": False, "Bats": True}


def test_the_forms_of_canvas_and_moodle(host, tmp_path):
    students = [
        {"student_id": "007", "team": "=Owls", "name": "=1+1", "canvas_id": "41", "login": "ada"},
        {"student_id": "008", "team": "Bats", "name": "Turing, Alan", "email": "al@example.edu"},
        {"student_id": "009"},
    ]
    course = start(host, students=students, title="+Cars")
    play_for(course.player("007"), "test", 4)
    host.close_competition(course.slug)
    host.team(course.assign(**FILE, title="Later"), "Invited")
    canvas = gradebook(course, form="canvas", series=True).content.decode("utf-8-sig").splitlines()
    assert canvas[:2] == [
        "Student,ID,SIS User ID,SIS Login ID,Section,'+Cars,Later,"
        "Reason for Final Points: +Cars,Reason for Final Points: Later",
        "Points Possible,,,,,100,100,(read only),(read only)",
    ]
    assert canvas[2].startswith("""'=1+1,41,007,ada,,40,,"40 points for beating dice (won""")
    assert canvas[3:] == [
        '"Turing, Alan",,008,,,0,,No entry.,Pending: the test board waits for the competition to '
        "close."
    ]
    assert csv_rows(gradebook(course, form="moodle").content)[1] == {
        "Full name": "Turing, Alan",
        "Email address": "al@example.edu",
        "ID number": "008",
        "Username": "",
        "'+Cars": "0",
        "'+Cars (Feedback)": "No entry.",
    }
    plain = csv_rows(gradebook(course, series=True).content)
    assert [row[f"{course.slug} team"] for row in plain] == ["'=Owls", "Bats", "", "Invited"]
    first = csv_rows(gradebook(course).content)[0]
    assert (first["against dice"], first["points"], first["name"]) == ("better", "40", "'=1+1")
    assert gradebook(course, form="canvas", stage="validation").status_code == 422
    (roster := tmp_path / "roster.csv").write_text("kept")
    with pytest.raises(InputError, match="exists"):
        cli("export", course.slug, "--form", "canvas", "--out", roster, env=host.env())


def test_check_gives_each_marks_chance(tmp_path):
    file = tmp_path / "car.toml"
    file.write_text(tomli_w.dumps(brief_competition(**FILE | {"test": {"lanes": 100}})))
    beating, reaching = cli_json("check", file, "--teams", 75)["grading"]["marks"]
    # Each of 75 pairs is tested in both directions.
    needed = next(wins for wins in range(101) if binom.sf(wins - 1, 100, 0.5) <= 0.05 / 150)
    assert beating["chances"] == pytest.approx(binom.sf(needed - 1, 100, [0.6, 0.7, 0.8]))
    assert reaching["chances"][0] == pytest.approx(norm.sf(0, norm.ppf(0.6), 0.1))
    assert "class of 30" in cli("check", file).stdout
    # 2**-12 is below 0.05 / 204, and above 0.05 / 206.
    file.write_text(tomli_w.dumps(brief_competition(**FILE)))
    warned = ["Raise test.lanes" in cli("check", file, "--teams", n).stderr for n in (102, 103)]
    assert warned == [False, True]


@pytest.mark.parametrize(
    ("grading", "words"),
    [
        ({}, "gives no points"),
        ({"points": {"dise": 1}}, "grading.points.dise.*no such baseline.*dice"),
        ({"points": {"dice": -1}}, "greater than 0"),
        ({"targets": [{"points": 1, "reach": 0, "metric": "fuel"}]}, "has no metric 'fuel'"),
        ({"targets": [{"points": 1, "reach": 0, "task": "bus"}]}, "no task 'bus'"),
        (GRADING | {"late_penalty": 10}, "less than or equal to 1"),
    ],
)
def test_bad_grading_is_refused(grading, words):
    with pytest.raises(SpecError, match=words):
        parse_competition(brief_competition(**FILE | {"grading": grading}))


def test_a_server_refuses_points_for_a_missing_baseline(host):
    created = host.admin.post("/competitions", json=brief_competition(grading=GRADING))
    for reply in (created, amend(host, Course(host).slug, grading=GRADING)):
        assert reply.status_code == 422 and "no such baseline" in reply.text
