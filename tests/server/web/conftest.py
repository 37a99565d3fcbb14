import os
import shutil
from contextlib import ExitStack, closing

import pytest

from tests.support.agents import PushAll, coast
from tests.support.pages import Browser
from tests.support.server import car_competition, ok, serving

HOSTILE = "<script>alert(1)</script>"
# A live page asks for news every three seconds, which is long for a test to wait.
POLL_SOONER = """{
  const later = setTimeout;
  window.setTimeout = (action, ms) => later(action, ms === 3000 ? 500 : ms);
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Crawling is faster than the rate that a visitor is allowed."""
    with serving(tmp_path_factory.mktemp("home"), requests_per_second=1e6, workers=1) as host:
        yield host


@pytest.fixture
def browse(server):
    with ExitStack() as stack:
        yield lambda token=None: stack.enter_context(closing(Browser(server, token)))


@pytest.fixture(scope="module")
def revealed(server):
    """A competition that `pusher` won, played for real, closed and revealed."""
    # From rest, pushing arrives in every lane and coasting in none, whatever the secret.
    theta = {"force": {"uniform": [0.0012, 0.0018]}, "start": "fixed"}
    task = {"max_episode_steps": 200, "episodes": 1, "theta": theta}
    slug = server.create(car_competition(task, test={"lanes": 12}))
    for name, agent in (("pusher", PushAll), (HOSTILE, coast)):
        team = server.team(slug, name)
        for stage in ("validation", "test"):
            team.run(agent, stage)
    server.close_competition(slug)
    ok(server.admin.post(f"/competitions/{slug}/reveal"))
    return slug


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium")
    if program is None:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("There is no chromium on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium, server):
    """A tab. Its test fails on a console error, a dialog, or a request to another host."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    context = chromium.new_context(base_url=server.url)
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    context.add_init_script(POLL_SOONER)
    tab, troubles = context.new_page(), []
    tab.troubles = troubles
    tab.on("console", lambda said: said.type == "error" and troubles.append(said.text))
    tab.on("pageerror", troubles.append)
    tab.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    own = (server.url, "file:", "data:")
    tab.on("request", lambda request: request.url.startswith(own) or troubles.append(request.url))
    yield tab
    context.close()
    assert troubles == []
