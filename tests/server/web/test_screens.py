"""Every page in a real browser: on a phone, in both colour schemes, and to axe-core's rules."""

from contextlib import closing
from pprint import pformat

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.agents import PushAll
from tests.support.boards import crowd, enter
from tests.support.errands import metric
from tests.support.jobs import upload
from tests.support.pages import Browser
from tests.support.server import car_competition, ok, wait_until

PHONE, DESK = {"width": 320, "height": 640}, {"width": 1280, "height": 800}
GROUPS = [f"Reinforcement Learning Group {i}" for i in range(1, 9)]
AXE = "async (options) => (await axe.run(options)).violations"
OF_COLOUR_AND_WIDTH = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
SPOIL = """document.querySelector("h1").style.color = "#eee";
document.querySelector("main").append(document.createElement("input"))"""
# One template makes the API reference's cards, and one the charts of parameters. Axe is slow.
WITHOUT_REPEATS = """document
  .querySelectorAll(".reference .card:nth-of-type(n+3), figure:nth-of-type(n+4)")
  .forEach((one) => one.remove())"""
# What lies beyond the screen's edge. Only what can be scrolled by keyboard may hold any.
OUTSIDE = """() => [...document.querySelectorAll("body *")].filter((one) => {
  const { left, right, width } = one.getBoundingClientRect();
  const scrolls = one.parentElement.closest("[tabindex='0'], svg, .unseen");
  return width > 1 && (left < -1 || right > innerWidth + 1) && !scrolls;
}).map((one) => one.outerHTML.slice(0, 100)).slice(0, 3)"""


def finish(server, slug):
    server.close_competition(slug)
    ok(server.admin.post(f"/competitions/{slug}/reveal"))
    return f"/competitions/{slug}"


@pytest.fixture(scope="module")
def course(server):
    """Eight teams with long names and some failures, ranked with a metric and a constraint."""
    task = {"metrics": [metric("top_speed", "velocity", "max", at_most=0.06)], "episodes": 3}
    file = car_competition(task, test={"lanes": 24}, title="Reinforcement Learning, autumn term")
    file["series"] = "autumn"
    slug, random = server.create(file), np.random.default_rng(0)
    server.team(slug, GROUPS[0]).run(PushAll, "test")
    with server.session() as session:
        for stage, lanes, names in (("validation", 6, GROUPS[2:]), ("test", 24, GROUPS[1:])):
            numbers = np.stack(
                [random.normal(-150, 20, (8, lanes, 1)), random.random((8, lanes, 1)) / 16], 1
            )
            numbers[:, 0] -= 12 * np.arange(8)[:, None, None]
            numbers[1, :, :3] = np.nan
            enter(session, slug, stage, dict(zip(names, numbers, strict=False)))
    return finish(server, slug)


@pytest.fixture(scope="module")
def gallery(server, course):
    """An address for every kind of page, under the token that opens it."""
    task = {"name": "pole", "domain": "gym:CartPole-v1", "episodes": 1}
    task["theta"] = {"length": {"uniform": [0.4, 0.6]}}
    filmed = server.create(car_competition(tasks=[task], test={"lanes": 1}))
    server.team(filmed, "leaner").run(lambda observation: 0, "test")
    video = f"{finish(server, filmed)}/replay?entry=leaner"
    closes = {"lanes": 8, "closes": "2999-01-01T00:00Z"}
    grading = {"targets": [{"points": 10, "reach": -100}], "late_days": 2}
    slug = server.create(
        car_competition(test=closes, description="# Rules\nBe *kind*.", grading=grading)
    )
    root, team = f"/competitions/{slug}", server.team(slug, GROUPS[0])
    person = {"student_id": "007", "team": team.name, "email": "a.long.address@example.edu"}
    ok(server.admin.post(f"{root}/roster", json={"students": [person]}))
    run = team.run(PushAll).run_id
    sent = ok(upload(team, stage=None, nominate=True, name="a_rather_long_name_for_an_agent.zip"))
    with server.session() as session:
        enter(session, slug, "validation", crowd(14, 6))
    with closing(Browser(server)) as visitor:
        wait_until(lambda: "<video" in visitor.page(video))
    first, third = (name.replace(" ", "+") for name in (GROUPS[0], GROUPS[2]))
    views = "", "/matrix", f"/versus?entry={first}&rival={third}", f"/entry?entry={first}"
    views += "/revealed", f"/replay?entry={first}"
    during = "?stage=test", "/matrix", "/start", "/join"
    organize = "", "/teams", "/people", "/runs", "/audit", "/amend"
    organize += ("/confirm?action=extend&target=team+1",)
    return {
        None: [
            *("/", "/docs", "/sign-in", "/series/autumn", "/nowhere", video),
            *(course + view for view in views),
            *(root + view for view in during),
        ],
        team.token: [
            f"{root}/team",
            f"{root}/grades",
            f"/runs/{run}",
            f"{root}/team/confirm?action=withdraw&target={sent['id']}",
        ],
        server.admin_token: [
            "/create",
            f"{root}/grades",
            *(f"{root}/organize{path}" for path in organize),
        ],
    }


def visit_all(page, server, gallery):
    for token, addresses in gallery.items():
        with closing(Browser(server, token)) as browser:
            cookies = [
                {"name": k, "value": v, "url": server.url} for k, v in browser.cookies.items()
            ]
        page.context.add_cookies(cookies)
        for address in addresses:
            assert page.goto(address).ok == (address != "/nowhere"), address
            yield address


def serious_faults(page, **options):
    found = page.evaluate(AXE, {"resultTypes": ["violations"], **options})
    return [
        f"{fault['id']}: {fault['nodes'][0]['html'][:150]} {fault['nodes'][0]['failureSummary']}"
        for fault in found
        if fault["impact"] in ("serious", "critical")
    ]


@pytest.mark.usefixtures("hosting")
def test_every_page_fits_a_phone_and_axe_finds_no_serious_fault(page, server, gallery):
    faults = {}
    page.add_init_script(Axe().axe_script)
    for address in visit_all(page, server, gallery):
        page.emulate_media(color_scheme="dark", reduced_motion="reduce")
        page.set_viewport_size(PHONE)
        page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
        found = page.evaluate(OUTSIDE)
        page.evaluate(WITHOUT_REPEATS)
        found += serious_faults(page, runOnly=OF_COLOUR_AND_WIDTH)
        page.emulate_media(color_scheme="light")
        page.set_viewport_size(DESK)
        found += serious_faults(page)
        faults |= {address: found} if found else {}
    page.evaluate(SPOIL)  # axe does find faults where there are some
    assert [fault.split(":")[0] for fault in serious_faults(page)] == ["color-contrast", "label"]
    assert "status of 404" in page.troubles.pop(0)  # of /nowhere
    assert not faults, pformat(faults, width=200)


def test_the_matrix_tells_long_names_apart_and_fits_a_phone(page, course):
    page.goto(f"{course}/matrix")
    for size in (DESK, PHONE):
        page.set_viewport_size(size)
        for scope in ("col", "row"):
            labels = page.locator(f".matrix [scope={scope}]").all_inner_texts()
            assert sorted(label.strip()[-7:] for label in labels) == [name[-7:] for name in GROUPS]
        clipped = "all => all.filter((one) => one.scrollWidth > one.clientWidth + 1).length"
        assert page.locator(".scroll, .matrix th div").evaluate_all(clipped) == 0


def test_the_banner_and_the_start_page_follow_the_clock(page, server, clock):
    slug = server.create(car_competition(test={"closes": "2999-01-01T00:00Z"}))
    page.goto(f"/competitions/{slug}")
    page.get_by_role("link", name="How to start", exact=True).click()
    page.locator(".copyable", has_text="--stage test").first.get_by_role("button").click()
    pasted = page.evaluate("navigator.clipboard.readText()")
    assert pasted == f"blindtrial run {slug} agent --stage test"
    expect(page.locator("#banner .tag")).to_have_text("open")
    clock.set("2999-01-01T00:00:01Z")
    expect(page.locator("#banner .tag")).to_have_text("closed")
    expect(page.get_by_text("No stage can be played now")).to_be_visible()


def test_a_visitor_counts_the_bars_and_downloads_the_bundle(page, course):
    page.goto(f"{course}/matrix")
    page.locator(".matrix tr", has_text="Group 3").locator("td a").first.click()
    won, tied, lost = map(int, page.locator(".duel strong").all_inner_texts())
    drawn = [page.locator(f".chart rect.{kind}").count() for kind in ("a", "tie", "b")]
    assert drawn == [won, tied, lost] and page.locator(".chart .outright").count() >= 3
    page.get_by_role("link", name="Revealed").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the bundle").click()
    expect(page.locator("pre", has_text="verify")).to_contain_text(
        download.value.suggested_filename
    )
    assert download.value.path().read_bytes().startswith(b"PK")
