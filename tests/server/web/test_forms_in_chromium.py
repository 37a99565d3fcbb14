"""Forms as a browser sends them: double-clicked, reloaded, and after the session has ended."""

import pytest
from playwright.sync_api import expect

from tests.support.server import car_competition, ok, serving

AGENT = "def act(observation):\n    return 1\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Nobody plays its jobs."""
    with serving(tmp_path_factory.mktemp("home"), requests_per_second=1e6, workers=0) as host:
        yield host


@pytest.fixture
def agent(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    return tmp_path / "agent.py"


def sign_in(page, token):
    page.request.post("/sign-in", form={"token": token})


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def upload(team, name, **query):
    path = f"/competitions/{team.slug}/submissions"
    return ok(team.http.post(path, params={"name": name, **query}, content=f"{AGENT}# {name}"))


def listed(team, kind):
    return ok(team.http.get(f"/competitions/{team.slug}/{kind}"))["items"]


def test_without_javascript_no_token_and_no_upload_is_lost(chromium, server, agent):
    slug = server.create()
    code = ok(server.admin.post(f"/competitions/{slug}/invites"))["code"]
    with chromium.new_context(base_url=server.url, java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"/competitions/{slug}/join")
        page.get_by_label("Invite code").fill(code)
        page.get_by_label("Team name").fill("owls")
        page.get_by_role("button", name="Join").dblclick()
        token = page.locator("code").first.inner_text()
        page.reload()
        assert page.locator("code").first.inner_text() == token

        press(page, "Go to my team", "link")
        page.get_by_label("Agent").set_input_files(agent)
        context.clear_cookies()
        press(page, "Upload")
        expect(page.get_by_role("status")).to_contain_text("nothing was done")
        page.get_by_label("Token").fill(token)
        with context.expect_page() as opened:
            press(page, "Sign in")
        expect(opened.value.locator(".verdict")).to_have_text("owls")
        page.reload()
        expect(page.locator("#run")).to_contain_text("agent.py")


def test_an_upload_outlasts_signing_out_and_the_test_run_asks_first(page, server, agent):
    team = server.team(server.create())
    sign_in(page, team.token)
    page.goto(f"/competitions/{team.slug}/team")
    page.get_by_label("Agent").set_input_files(agent)
    page.get_by_label("Play it").select_option("test")
    with page.expect_response("**/sign-in?*"):  # the page has learnt of it, and stays
        page.context.clear_cookies()
    press(page, "Upload")
    page.get_by_label("Token").fill(team.token)
    assert "403" in page.troubles.pop()  # Chromium logs the status of the refusal itself
    press(page, "Sign in")
    expect(page.get_by_text("This is your one test run")).to_be_visible()
    assert listed(team, "runs") == []
    press(page, "Yes, start")
    expect(page.locator("#run")).to_contain_text("agent.py")
    assert [run["stage"] for run in listed(team, "runs")] == ["test"]
    press(page, "Abandon", "link")
    page.get_by_role("button", name="Yes, abandon").wait_for()
    assert page.locator("[data-live]").count() == 0  # asking for news would race with the answer
    press(page, "Yes, abandon")
    expect(page.locator("#runs")).to_contain_text("abandoned")


def test_focus_stays_with_its_file_while_a_teammate_uploads(page, server):
    team = server.team(server.create())
    upload(team, "mine.py")
    sign_in(page, team.token)
    page.goto(f"/competitions/{team.slug}/team")
    page.get_by_role("link", name="Nominate").focus()
    upload(team, "theirs.py")
    expect(page.locator("#submissions")).to_contain_text("theirs.py")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Nominate mine.py")).to_be_visible()
    press(page, "Yes, nominate")
    expect(page.locator("#nomination")).to_contain_text("mine.py")


def test_an_organizer_amends_and_searches_on_a_small_phone(page, server):
    baselines = [{"name": "random", "agent": "random"}]
    slug = server.create(car_competition(title="Before", baselines=baselines))
    team = server.team(slug, "Reinforcement Learning Group 1")
    team.open("test").step(0)
    upload(team, f"{'long_' * 10}name.py", stage="validation")
    page.set_viewport_size({"width": 320, "height": 640})

    def fits():
        boxes = "[document.documentElement, ...document.querySelectorAll('.flush')]"
        return page.evaluate(f"{boxes}.every(box => box.scrollWidth <= box.clientWidth)")

    sign_in(page, team.token)
    page.goto(f"/competitions/{slug}/team")
    assert fits()
    page.goto("/")
    sign_in(page, server.admin_token)
    page.goto(f"/competitions/{slug}/organize")
    assert fits()
    press(page, "Move a deadline…", "link")
    text = page.get_by_label("Or its text")
    text.fill(text.input_value().replace("Before", "Renamed"))
    press(page, "Preview the amendment")
    expect(page.locator(".changes dt")).to_have_text(["title"])
    press(page, "Yes, amend")
    expect(page.locator(".audit")).to_contain_text("to Renamed")
    assert fits()
    for tab in ("Teams", "Runs"):
        press(page, tab, "link")
        page.get_by_role("searchbox").fill("group 1")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.locator("table.list")).to_contain_text(team.name)
        assert fits(), tab
