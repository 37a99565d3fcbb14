"""A whole term of a class of 300: through the commands, and its main steps in a browser."""

import re
from string import Template

import pytest
from playwright.sync_api import expect

from blindtrial_envs.errors import RefusedError
from tests.support.jobs import ByHand
from tests.support.organizing import cli, cli_json, csv_rows
from tests.support.server import serving
from tests.support.sign_on import provider_for

# From rest, pushing arrives within 70 steps in every lane, and coasting never does.
PUSH, COAST = "tests.support.agents:PushAll", "tests.support.agents:coast"
ASSIGNMENT = Template("""
slug = "hw$number"
title = "Homework $number"
series = "rl-2031"
methodology = "secret"
validation.lanes = 6
test = { lanes = 14, closes = ${closes}T12:00:00Z }
baselines = [
    { name = "idle", agent = "tests.support.agents:coast" },
    { name = "expert", agent = "tests.support.agents:PushAll" },
]

[[tasks]]
name = "car"
domain = "mountain-car"
episodes = 1
max_episode_steps = 80
theta = { force = 0.003, start = "fixed" }

[grading]
late_days = 2
late_penalty = 0.1
$marks
""")
THREE_MARKS = "points = { idle = 40, expert = 30 }\ntargets = [{ points = 30, reach = -70 }]"
TERM = [
    ("2031-03-01", THREE_MARKS),
    ("2031-03-15", THREE_MARKS),
    ("2031-03-29", "points = { idle = 50 }"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"requests_per_second": 1e6, "workers": 0, "allowed_modules": ["tests.support"]}
    with serving(tmp_path_factory.mktemp("home"), **settings) as host, provider_for(host):
        yield host


def sign_in(chromium, server, address):
    tab = chromium.new_context(base_url=server.url).new_page()
    tab.goto("/sign-in")
    tab.get_by_role("link", name="Sign in through your institution").click()
    tab.get_by_label("Address").fill(address)
    tab.get_by_role("button", name="Log in").click()
    expect(tab.get_by_role("button", name="Sign out")).to_be_visible()
    return tab


def test_a_term(server, chromium, clock, tmp_path, monkeypatch):
    expect.set_options(timeout=60_000)
    monkeypatch.chdir(tmp_path)
    clock.set("2031-02-20T12:00:00Z")
    tokens = {"admin": server.admin_token}

    def run(who, *arguments):
        return cli(*arguments, env=server.env(tokens[who])).stdout

    def play(who, slug, agent, stage="test"):
        run(who, "run", slug, agent, "--stage", stage)

    for name, role in (("teacher", "organizer"), ("sam", "assistant")):
        options = "--series", "rl-2031", "--role", role, "--login", f"{name}@example.edu"
        tokens[name] = cli_json("organizers", "add", name, *options, env=server.env())["token"]
    for number, (closes, marks) in enumerate(TERM, 1):
        file = tmp_path / f"hw{number}.toml"
        file.write_text(ASSIGNMENT.substitute(number=number, closes=closes, marks=marks))
        run("teacher", "create", file)
    assert "beating idle" in cli("check", "hw1.toml", "--teams", 75).stdout
    ByHand(server).drain()

    # Teams of four: s001 to s004 are T01, s005 to s008 are T02, and so on.
    rows = [f"s{n:03},T{(n + 3) // 4:02},Student {n},s{n}@example.edu\n" for n in range(1, 301)]
    (tmp_path / "roster.csv").write_text("".join(["student_id,team,name,email\n", *rows]))
    run("teacher", "teams", "import", "hw1", "roster.csv")
    mailed = csv_rows((tmp_path / "hw1-tokens.csv").read_bytes())
    tokens |= {row["student_id"]: row["token"] for row in mailed if row["student_id"] != "s005"}

    # s005 was mailed nothing.
    student = sign_in(chromium, server, "s5@example.edu")
    student.get_by_role("link", name="My token").click()
    student.get_by_role("button", name="Make a token").click()
    tokens["s005"] = re.search(r"bt_\w+", student.locator("pre").inner_text())[0]
    play("s005", "hw1", PUSH, "validation")
    assert "70 of 100  forecast" in run("s005", "grades", "hw1")
    student.goto("/competitions/hw1/team")
    student.get_by_role("link", name="Grades").click()
    expect(student.locator("#validation h2")).to_have_text("70 of 100")
    expect(student.locator("#test h2")).to_have_text("Pending")

    # Homework 1. T02 is two days and an hour late, and meanwhile the board is open.
    play("s001", "hw1", PUSH)
    play("s009", "hw1", COAST)
    clock.set("2031-03-03T13:00:00Z")
    assert "70 of 100  provisional" in run("s001", "grades", "hw1")
    play("s005", "hw1", PUSH)
    entries = cli_json("board", "hw1", env=server.env())["entries"]
    assert {own["name"] for own in entries if own["own_lanes"]} == {"T02"}
    run("teacher", "people", "move", "hw1", "s005", "T01")
    student.reload()
    expect(student.locator("#test")).to_contain_text("Your grade, with T02")
    expect(student.locator("#test h2")).to_have_text("63 of 100")

    # Homework 2. The assistant may extend, but not move the deadline or read the grades.
    clock.set("2031-03-14T12:00:00Z")
    with pytest.raises(RefusedError, match="an assistant may watch, extend and refund"):
        run("sam", "amend", "hw2", "--closes", "2031-03-20T12:00Z")
    assistant = sign_in(chromium, server, "sam@example.edu")
    assert assistant.goto("/competitions/hw1/grades").status == 403
    expect(assistant.locator("main")).to_contain_text("an assistant may watch, extend and refund")
    run("sam", "teams", "extend", "hw2", "T03", "--closes", "2031-03-18T12:00Z")
    clock.set("2031-03-16T11:00:00Z")
    play("s005", "hw2", PUSH)
    play("s009", "hw2", PUSH)

    # Homework 3, and the end of its eleven late days.
    clock.set("2031-03-28T12:00:00Z")
    play("s002", "hw3", PUSH)
    play("s006", "hw3", PUSH)
    clock.set("2031-04-09T12:00:01Z")
    run("teacher", "export", "hw3", "--series", "--out", "grades")
    book = csv_rows((tmp_path / "grades" / "series-gradebook.csv").read_bytes())
    columns = "hw1 points", "hw2 points", "hw3 points", "total", "out_of", "late_days_left"
    found = {row["student_id"]: tuple(int(row[key]) for key in columns) for row in book}
    by_hand = {
        # Pushing beats `idle` (40) and reaches the target (30), but only ties with `expert`.
        # T01's one late day in homework 2 is free.
        **dict.fromkeys(["s001", "s002", "s003", "s004"], (70, 70, 50, 190, 250, 1)),
        # T02's third late day costs a tenth. s005 spent both free days there, so T01's costs too.
        "s005": (63, 63, 50, 176, 250, 0),
        **dict.fromkeys(["s006", "s007", "s008"], (63, 0, 50, 113, 250, 0)),
        # T03 played within its extension.
        **dict.fromkeys(["s009", "s010", "s011", "s012"], (0, 70, 0, 70, 250, 2)),
    }
    assert found == {f"s{n:03}": (0, 0, 0, 0, 250, 2) for n in range(1, 301)} | by_hand
    assert {row[f"hw{n} grade_status"] for row in book for n in (1, 2, 3)} == {"final"}
    mover = book[4]
    assert (mover["name"], mover["hw1 team"], mover["hw2 team"]) == ("Student 5", "T02", "T01")
    assert mover["hw1 reason"].endswith("3 days late: 2 from the allowance, 1 costing 10% of 70.")
    assert "Nothing for beating expert (won 0 lanes, lost 0, tied 14)" in book[0]["hw1 reason"]

    teacher = sign_in(chromium, server, "teacher@example.edu")
    teacher.goto("/competitions/hw2/grades")
    expect(teacher.get_by_role("row", name="s005")).to_contain_text("63 of 100")
    with teacher.expect_download() as download:
        teacher.get_by_role("link", name="Canvas").last.click()
    canvas = csv_rows(download.value.path().read_bytes())
    marks = [[row[f"Homework {n}"] for n in (1, 2, 3)] for row in (canvas[0], canvas[5])]
    assert (len(canvas), marks) == (301, [["100", "100", "50"], ["63", "63", "50"]])
    for slug in ("hw1", "hw2", "hw3"):
        run("teacher", "reveal", slug)
