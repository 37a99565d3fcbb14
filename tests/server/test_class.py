"""A class of 150 students in 60 teams, by command, from the first file to the final grades."""

from collections import Counter

from pytest import approx

from tests.support.cars import save
from tests.support.commands import blindtrial
from tests.support.organizing import cli, cli_json, csv_rows
from tests.support.server import Team, car_competition

AGENT = """
def agent(observation, torque=0):
    return [torque / 60]
"""


def test_a_class_from_the_first_file_to_the_final_grades(server, clock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    teacher = {"env": server.env()}
    clock.set("2031-05-01T09:00:00Z")
    task = {"name": "swing", "domain": "gym:Pendulum-v1", "episodes": 1, "max_episode_steps": 1}
    test = {"lanes": 8, "closes": "2031-05-01T17:00:00-05:00"}
    written = car_competition(tasks=[task | {"theta": {"g": {"uniform": [8, 12]}}}], test=test)
    created = cli_json("create", save(written, tmp_path / "course.toml"), **teacher)
    slug = created["slug"]

    students = [f"{i:05};Équipe {i % 60};Name {i}\r\n" for i in range(150)]
    for enrolled in 140, 150:
        roster = "Spring class list\r\n\r\nStudent ID;Team;Name\r\n" + "".join(students[:enrolled])
        (tmp_path / "roster.csv").write_text(roster, encoding="utf-8-sig", newline="")
        cli("teams", "import", slug, "roster.csv", **teacher)
    mailed = csv_rows((tmp_path / f"{slug}-tokens.csv").read_bytes())
    tokens = {int(row["student_id"]) % 60: row["token"] for row in mailed}
    assert len(mailed) == 150 and len({row["token"] for row in mailed}) == 150

    (tmp_path / "class_agent.py").write_text(AGENT)

    def sit(team, torque, stage="test"):
        agent = "class_agent.py:agent", "--param", f"torque={torque}"
        return cli_json("run", slug, *agent, "--stage", stage, env=server.env(tokens[team]))

    sit(0, 0, "validation")
    tokens[1] = cli_json("teams", "reset", slug, "équipe 1", **teacher)["token"]
    cli("refund", sit(2, 0)["id"], "--reason", "sent the wrong file", **teacher)
    cli("teams", "extend", slug, "Équipe 58", "--closes", "2031-05-03 17:00-05:00", **teacher)
    scores = {team: sit(team, team)["scores"]["swing"] for team in range(3)}
    for team in range(3, 58):  # the same, without the time that a command takes to start
        run = Team(server, slug, "", tokens[team]).open("test")
        run.play(lambda observation, torque=team: [torque / 60])
        scores[team] = run.view()["scores"]["swing"]
    clock.set("2031-05-02T09:00:00Z")
    assert cli_json("board", slug, "--stage", "test", **teacher)["entries"] == []
    scores[58] = sit(58, 99)["scores"]["swing"]
    cli("teams", "disqualify", slug, "Équipe 57", "--reason", "copied", **teacher)

    cli("reveal", slug, **teacher)
    cli("export", slug, "--bundle", "--out", "final", **teacher)
    assert (
        "is verified" in blindtrial("verify", "final", "--commitment", created["commitment"]).stdout
    )

    grades = csv_rows((tmp_path / "final/gradebook.csv").read_bytes())
    assert [row["student_id"] for row in grades] == [f"{i:05}" for i in range(150)]
    statuses = Counter(row["status"] for row in grades)
    assert statuses == {"ranked": 146, "disqualified": 2, "no entry": 2}
    places = {own["name"]: own["place"] for own in cli_json("board", slug, **teacher)["entries"]}
    # In one step all that an action can do is cost, so the gentlest wins every lane.
    # The refunded team played lanes of its own, so it can be anywhere.
    common = [name for name in places if name != "Équipe 2"]
    assert common == [f"Équipe {team}" for team in [0, 1, *range(3, 57), 58]]
    assert {row["team"] for row in grades if row["own_lanes"].lower() == "true"} == {"Équipe 2"}
    for i, row in enumerate(grades):
        if row["status"] == "ranked":
            expected = places[f"Équipe {i % 60}"], sum(scores[i % 60]) / 8
            assert (int(row["place"]), float(row["mean"])) == approx(expected)
