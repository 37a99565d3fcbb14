"""The pages in Chromium."""

import csv
import re

import pytest
from playwright.sync_api import expect

from blindtrial_server.usecases.sessions import new_link
from tests.support.boards import crowd, enter
from tests.support.commands import blindtrial
from tests.support.server import car_competition, ok

HOSTILE = "<script>alert(1)</script>"
FILE = """slug = "from-the-browser"
title = "Made in a browser"
methodology = "secret"

[[tasks]]
name = "car"
domain = "mountain-car"
episodes = 1
max_episode_steps = 20

[tasks.theta]
forse = { uniform = [0.001, 0.002] }
"""
AGENT = b"def act(observation):\n    print('hello from <b>inside</b>')\n    return 1\n"


def click(page, name, role="link"):
    page.get_by_role(role, name=name, exact=True).first.click()


def names(page):
    return page.locator("#standings tbody tr:visible .name bdi")


def test_a_visitor_goes_from_the_board_to_a_film(page, server, revealed):
    page.goto("/")
    click(page, revealed)
    expect(page.locator(".verdict")).to_have_text(f"pusher beats {HOSTILE}.")
    page.get_by_role("button", name="Entry").click()
    expect(names(page)).to_have_text([HOSTILE, "pusher"])
    click(page, "Validation")
    expect(page.locator(".verdict")).to_contain_text("no difference is called significant")
    click(page, "Test")

    (pair,) = server.board(revealed, "test")["pairs"]
    click(page, f"▲ {pair['wins']}–{pair['losses']}")
    expect(page.locator(".stats")).to_contain_text(f"p = {2 * 0.5 ** pair['wins']:.2g}")
    expect(page.get_by_role("img", name="The score of pusher").locator("circle")).to_have_count(12)
    expect(page.get_by_role("img", name="Learning curves")).to_be_visible()

    click(page, "Revealed")
    expect(page.get_by_role("group", name="Score against force")).to_be_visible()
    expect(page.locator("#moves tbody tr")).to_have_count(2)
    page.get_by_role("link", name="Worst lane").click()
    car = page.locator("#moving path").first
    start = car.get_attribute("d")
    expect(car).not_to_have_attribute("d", start)
    page.get_by_label("Frame").press("End")
    worst = min(
        ok(server.admin.get(f"/competitions/{revealed}/scores?stage=test"))["items"][1]["scores"][
            "car"
        ]
    )
    expect(page.locator("#counter")).to_have_text(f"Step {-worst:.0f} · return −{-worst:.0f}")


def test_a_board_updates_by_itself_and_keeps_the_readers_choices(page, server):
    slug = server.create()
    with server.session() as session:
        enter(session, slug, "validation", crowd(20, 6))
    page.goto(f"/competitions/{slug}")
    page.get_by_role("button", name="Entry").click()
    page.get_by_label("Find an entry").fill("team 2")
    expect(names(page)).to_have_text(["team 2", "team 20"])
    with server.session() as session:
        enter(session, slug, "validation", {"team 21": [0] * 6})
    expect(names(page)).to_have_text(["team 2", "team 20", "team 21"])
    expect(page.get_by_label("Find an entry")).to_be_focused()


def test_the_keyboard_alone_sorts_scores_as_numbers(page, server):
    slug = server.create()
    scores = {"a": -100, "b": 0, "c": -9, "d": 10, "e": float("nan")}
    with server.session() as session:
        enter(session, slug, "validation", {name: [x] * 6 for name, x in scores.items()})
    page.goto(f"/competitions/{slug}")
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Mean":
            break
    page.keyboard.press("Enter")
    expect(names(page)).to_have_text(list("dbcae"))
    page.keyboard.press("Enter")
    expect(names(page)).to_have_text(list("acbde"))
    expect(
        page.get_by_role("row", name=re.compile("^2 b")).locator("td.number").nth(1)
    ).to_have_text("0.00")


@pytest.mark.usefixtures("hosting")
def test_a_team_joins_watches_a_run_uploads_and_nominates(page, server):
    slug = server.create(car_competition({"max_episode_steps": 5}, practice={"thetas": 1}))
    code = ok(server.admin.post(f"/competitions/{slug}/invites"))["code"]
    page.goto(f"/competitions/{slug}")
    click(page, "Join")
    page.get_by_label("Invite code").fill(code.lower())
    page.get_by_label("Team name").fill("強化学習 " + HOSTILE)
    click(page, "Join", "button")
    token = page.locator("code").first.inner_text()
    click(page, "Go to my team")
    expect(page.locator(".stats")).to_contain_text(re.compile(r"5 of 5Resets .* 00:00 UTC"))

    team = server.http(token)
    run = ok(team.post(f"/competitions/{slug}/runs", json={"stage": "validation"}))
    ok(team.post(f"/runs/{run['id']}/tasks/car/steps", json={"seq": 0}))
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator(".stats")).to_contain_text("4 of 5")

    click(page, "Sign out", "button")
    page.goto(f"/competitions/{slug}/team")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    file = {"name": "agent.py", "mimeType": "text/x-python", "buffer": AGENT}
    page.get_by_label("Agent").set_input_files(file)
    click(page, "Upload", "button")
    expect(page.locator(".log").last).to_contain_text("hello from <b>inside</b>")
    click(page, "My team")
    click(page, "Nominate")
    click(page, "Yes, nominate", "button")
    expect(page.locator("#submissions")).to_contain_text("nominated")
    assert ok(team.get(f"/competitions/{slug}/submissions"))["items"][0]["nomination"] == "waiting"


def test_an_organizer_runs_a_competition_from_its_file_to_the_reveal(page, server):
    slug = "from-the-browser"
    with server.session() as session:
        link = new_link(session, server.admin_token)
    page.goto(link)
    click(page, "Continue", "button")
    click(page, "Create a competition")
    file = {"name": "car.toml", "mimeType": "text/plain", "buffer": FILE.encode()}
    page.get_by_label("Competition file").set_input_files(file)
    click(page, "Create", "button")
    expect(page.locator("li.wrong")).to_contain_text(re.compile("^forse.*did you mean 'force'"))
    expect(page.locator("li.wrong")).to_have_attribute("value", "12")
    assert "422" in page.troubles.pop()  # Chromium logs the status of the refusal itself
    page.get_by_label("Or its text").fill(FILE.replace("forse", "force"))
    click(page, "Create", "button")
    expect(page.locator("#overview")).to_contain_text("0 of 1 slot busy")

    click(page, "Teams")
    roster = "\ufeffStudent ID;Group\r\n007;Owls\r\n008;Owls\r\n009;a/b & c\r\n".encode()
    file = {"name": "class.csv", "mimeType": "text/csv", "buffer": roster}
    page.get_by_label("Roster").set_input_files(file)
    click(page, "Import", "button")
    tokens = {row["team"]: row["token"] for row in download(page, "Download as CSV")}
    owls = server.http(tokens["Owls"])
    run = ok(owls.post(f"/competitions/{slug}/runs", json={"stage": "test"}))
    ok(owls.post(f"/runs/{run['id']}/tasks/car/steps", json={"seq": 0}))

    click(page, "Overview")
    click(page, "Refund")
    page.get_by_label("Reason").fill("power cut")
    click(page, "Yes, refund", "button")
    expect(page.locator("#runs")).to_contain_text("refunded")
    click(page, "Teams")
    page.get_by_role("row", name="a/b & c").get_by_role("link", name="Disqualify").click()
    click(page, "Yes, disqualify", "button")
    expect(page.get_by_role("row", name="a/b & c")).to_contain_text("disqualified")

    click(page, "Overview")
    click(page, "Close now…")
    expect(page.get_by_text("This cannot be undone.")).to_be_visible()
    assert not ok(owls.get(f"/competitions/{slug}"))["closed"]
    click(page, "Yes, close", "button")
    click(page, "Teams")
    page.get_by_role("row", name="Owls").get_by_role("link", name="Extend").click()
    page.get_by_label("Closes for this team").fill("2999-01-02T03:04")
    click(page, "Yes, extend", "button")
    expect(page.get_by_role("row", name="Owls")).to_contain_text("2999-01-02 03:04 UTC")
    with server.session() as session:
        enter(session, slug, "test", {"Owls": [-5] * 100})

    click(page, "Overview")
    click(page, "Reveal…")
    click(page, "Yes, reveal", "button")
    grades = {row["student_id"]: row["place"] for row in download(page, "gradebook")}
    assert grades == {"007": "1", "008": "1", "009": ""}
    click(page, "Audit log")
    done = ["Revealed", "Extended", "Closed", "Disqualified", "power cut", "Imported", "Created"]
    expect(page.locator(".audit tbody td")).to_contain_text(done)


def download(page, link):
    with page.expect_download() as saved:
        click(page, link)
    with saved.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_pages_fit_a_phone_in_light_and_dark(page, server, revealed):
    big, empty, single = (server.create() for _ in range(3))
    scores = crowd(198, 8) | {"W" * 100: [0] * 8, "فريق التعلم المعزز 強化学習": [-1] * 8}
    with server.session() as session:
        enter(session, big, "test", scores)
        enter(session, single, "validation", {"solo": [1] * 6})
    server.close_competition(big)
    page.request.post("/sign-in", form={"token": server.admin_token})
    page.set_viewport_size({"width": 320, "height": 700})
    paths = [empty, single, big, f"{big}/matrix", f"{big}/entry?entry={'W' * 100}"]
    paths += [f"{big}/versus?entry={'W' * 100}&rival=team 1", f"{big}/organize/teams"]
    paths += [f"{revealed}/{view}" for view in ("revealed", "replay?entry=pusher", "organize")]
    for path in paths:
        page.goto(f"/competitions/{path}")
        widths = "[document.documentElement, ...document.querySelectorAll('.flush')]"
        assert page.evaluate(f"{widths}.every(box => box.scrollWidth <= box.clientWidth)"), path
    for scheme, bright in (("light", True), ("dark", False)):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(re.search(r"\d+", colour)[0]) > 128) == bright


def test_an_exported_site_works_from_a_folder(page, server, revealed, tmp_path):
    blindtrial("export", revealed, "--site", "--out", tmp_path / "site", env=server.env())
    page.goto((tmp_path / "site" / "index.html").as_uri())
    expect(names(page)).to_have_text(["pusher", HOSTILE])
    page.get_by_role("button", name="Entry").click()
    expect(names(page)).to_have_text([HOSTILE, "pusher"])
    click(page, "pusher")
    page.get_by_role("link", name="Worst lane").click()
    expect(page.locator("#counter")).not_to_contain_text("Step 0 ")
