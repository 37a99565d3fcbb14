import io
import re
import zipfile
from types import SimpleNamespace

import pytest

from tests.support.agents import PushAll
from tests.support.boards import crowd, enter
from tests.support.pages import links_in, text_of
from tests.support.server import car_competition, ok, refused, wait_until


def test_every_link_leads_to_a_page_where_names_stay_text(browse, revealed):
    pages = browse().crawl(f"/competitions/{revealed}")
    views = {re.search(r"(\w*)(\?|$)", address)[1] for address in pages}
    assert views >= {"matrix", "versus", "entry", "revealed", "replay"}
    for address, response in pages.items():
        assert response.status_code == 200, address
        assert "default-src 'none'" in response.headers["content-security-policy"]
        assert not re.search(r"<script(?! defer src)| style=| on\w+=", response.text), address


def test_a_description_is_markdown_without_html_or_images(server, browse):
    description = (
        "# Rules\n**bold** <img src=x onerror=alert(1)> [a](javascript:alert(1)) "
        "![b](http://example.invalid/b.png)\n\n| c |\n|--:|\n| d |"
    )
    page = browse().page(f"/competitions/{server.create(car_competition(description=description))}")
    prose = page.split('class="prose">')[1].split("How it is judged")[0]
    assert "<h3>Rules</h3>" in prose and "<strong>bold</strong>" in prose and "<td>d</td>" in prose
    assert "<img" not in prose and 'href="javascript' not in prose


def test_a_deadline_is_shown_with_its_zone(server, browse):
    slug = server.create(car_competition(test={"closes": "2999-03-01T13:00:00+01:00"}))
    assert "Closes 2999-03-01 12:00 UTC" in text_of(browse().page(f"/competitions/{slug}"))


def test_test_runs_change_nothing_that_a_visitor_or_rival_can_fetch(server, browse, monkeypatch):
    # Each form would have an id of its own.
    same_id = SimpleNamespace(token_hex=lambda size: "0f" * size)
    monkeypatch.setattr("blindtrial_server.web.page_request.secrets", same_id)
    slug = server.create(car_competition(methodology="open"))
    rival, root = server.team(slug, "rival"), f"/competitions/{slug}"
    with server.session() as session:
        enter(session, slug, "validation", {"rival": [1] * 6, "secretive": [2] * 6})
    browsers = browse(), browse(rival.token)
    guessed = [
        f"{root}/{view}?stage=test&entry=secretive&rival=rival"
        for view in ("entry", "versus", "replay", "revealed")
    ]

    def everything():
        pages = [page for browser in browsers for page in browser.crawl(root).values()]
        pages += [browser.get(path) for browser in browsers for path in ("/", *guessed)]
        return [(page.status_code, page.text, page.headers.get("etag")) for page in pages]

    before = everything()
    assert len(before) > 25
    for score in (-111, -222):
        with server.session() as session:
            enter(session, slug, "test", {"secretive": [score] * 8})
        assert everything() == before
    server.close_competition(slug)
    assert "−222" in browsers[0].page(root)


def test_a_secret_competition_shows_lanes_after_its_close_and_thetas_after_its_reveal(
    server, browse
):
    slug, visitor = server.create(), browse()
    root = f"/competitions/{slug}"
    with server.session() as session:
        enter(session, slug, "validation", {"a": [-4321, 0, 0, 0, 0, 0], "b": [1] * 6})

    def seen():
        pages = "".join(page.text for page in visitor.crawl(root).values())
        return "4,321" in pages, "Score against force" in pages, "0.00081234" in pages

    assert seen() == (False, False, False)
    versus = f"{root}/versus?entry=a&rival=b"
    assert "4,321" in browse(server.admin_token).page(versus)
    assert "4,321" not in visitor.page(versus)
    server.close_competition(slug)
    assert seen() == (True, False, False)
    ok(server.admin.post(f"{root}/reveal"))
    assert seen() == (True, True, True)


def test_a_validation_board_claims_nothing(server, browse):
    slug = server.create(car_competition(validation={"lanes": 40}))
    with server.session() as session:
        enter(session, slug, "validation", {"a": [1] * 40, "b": [0] * 40})
    for page in browse().crawl(f"/competitions/{slug}").values():
        assert not re.search("(?i)beats|▲|p = |could be", text_of(page.text))


def test_a_head_to_head_reads_the_same_from_either_side(server, browse):
    slug = server.create(car_competition(test={"lanes": 11}))
    with server.session() as session:
        enter(session, slug, "test", {"a": [2] * 9 + [0, 1], "b": [1] * 11})
    server.close_competition(slug)
    path, visitor = f"/competitions/{slug}/versus", browse()
    ahead, behind = (text_of(visitor.page(path, entry=x, rival=y)) for x, y in ("ab", "ba"))
    # 9 wins to 1: p = 22/1024, and Clopper-Pearson's interval is 0.555 to 0.997.
    assert "a beats b . 9 won by a 1 tied 1 won by b Sign test p = 0.021" in ahead
    assert "a beats b . 1 won by b 1 tied 9 won by a Sign test p = 0.021" in behind
    assert re.search("5[56]% to 100%.*mean 0.7273", ahead)
    assert re.search("0% to 4[45]%.*mean −0.7273", behind)


def test_the_chart_that_explains_the_scores_comes_first(server, browse):
    theta = {"gravity": {"uniform": [0.002, 0.003]}, "observation_invert": {"bernoulli": 0.5}}
    task = {"theta": theta | {"start": "fixed"}, "episodes": 1, "max_episode_steps": 300}
    slug = server.create(car_competition(task, test={"lanes": 200}))
    server.team(slug, "pusher").run(PushAll, "test")
    server.close_competition(slug)
    ok(server.admin.post(f"/competitions/{slug}/reveal"))
    text = text_of(browse().page(f"/competitions/{slug}/entry", entry="pusher"))
    assert re.search(r"(\S+) Worst (at \w+)", text).groups() == ("observation_invert[1]", "at true")


@pytest.mark.parametrize(
    ("task", "sections"),
    [
        ({"trials_per_lane": 2, "episodes": None, "steps": 25}, {"methodology": "meta"}),
        ({"theta": None, "table": [{"force": i / 5000} for i in range(1, 9)]}, {}),
        ({"failure_score": -999, "score": "final", "probes": {"episodes": 1}}, {"ranking": "mean"}),
    ],
    ids=["meta", "table", "mean"],
)
def test_other_kinds_of_competition_have_every_page(server, browse, task, sections):
    stages = {"validation": {"lanes": 2}, "test": {"lanes": 3}}
    baselines = [{"name": "chance", "agent": "random"}]
    task = {"max_episode_steps": 10, **task}
    slug = server.create(car_competition(task, baselines=baselines, **stages, **sections))
    server.team(slug, "pusher").run(PushAll, "test")
    quitter = server.team(slug, "quitter").open("test")
    quitter.step(0)
    ok(quitter.http.post(f"/runs/{quitter.id}/abandon"))
    server.close_competition(slug)
    wait_until(lambda: server.board(slug, "test")["baselines"])
    ok(server.admin.post(f"/competitions/{slug}/reveal"))
    pages = browse().crawl(f"/competitions/{slug}")
    assert [address for address, page in pages.items() if page.status_code != 200] == []
    assert any("replay?" in address for address in pages)
    board = text_of(pages[f"/competitions/{slug}"].text)
    assert re.search("quitter remote 3 failed .* Baselines .* chance", board)


def test_a_large_union_has_small_pages_and_a_tab_for_each_task(server, browse):
    competition = car_competition()
    competition["tasks"].append({**competition["tasks"][0], "name": "windy"})
    slug, visitor = server.create(competition), browse()
    with server.session() as session:
        enter(session, slug, "validation", crowd(200, 6))
    board = visitor.get(f"/competitions/{slug}", params={"task": "windy"})
    assert board.text.count('class="name"') == 200 and "6 lanes each" in board.text
    assert board.num_bytes_downloaded < 30_000
    matrix = visitor.page(f"/competitions/{slug}/matrix", task="windy", row=999, column=12)
    assert "Rows 189–200 against 13–24" in matrix and matrix.count("/versus?") == 144


def test_an_unchanged_board_is_not_sent_again(server, browse):
    slug, visitor = server.create(), browse()
    path = f"/competitions/{slug}"
    known = {"If-None-Match": visitor.get(path).headers["etag"]}
    assert visitor.get(path, headers=known).status_code == 304
    with server.session() as session:
        enter(session, slug, "validation", {"newcomer": [0] * 6})
    assert "newcomer is the only entry." in visitor.get(path, headers=known).text


def test_a_deadline_that_passes_unseals_a_cached_page(server, browse, clock):
    slug, visitor = server.create(car_competition(test={"closes": "2999-01-01T00:00Z"})), browse()
    assert "Test (sealed)" in visitor.page(f"/competitions/{slug}")
    clock.set("2999-01-01T00:00:01Z")
    assert "Test (sealed)" not in visitor.page(f"/competitions/{slug}")


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("?stage=final", 422, "expected 'validation' or 'test'"),
        ("/entry?entry=nobody", 404, "no entry 'nobody'"),
        ("/entry", 404, "no entry"),
        ("/versus?entry=pusher&rival=pusher", 422, "two different entries"),
        ("/replay?entry=pusher&lane=12", 422, "from 0 to 11"),
        ("/replay?entry=pusher&lane=-1", 422, "lane"),
        ("/replay?entry=pusher&episode=2", 422, "first 1 episodes"),
        ("/replay?entry=pusher&stage=validation", 422, "Only test runs"),
        ("/nothing", 404, "no such page"),
        ("/nothing/here", 404, "no such page"),
        ("%00", 404, "no competition"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_why(browse, revealed, path, status, cause):
    response = browse().get(f"/competitions/{revealed}{path}", headers={"Accept": "text/html"})
    assert response.status_code == status and cause in text_of(response.text)
    assert response.headers["content-type"].startswith("text/html")


def test_the_api_reference_lists_every_route_and_needs_no_other_host(browse):
    visitor = browse()
    page = visitor.page("/docs")
    assert all(f"<code>{path}</code>" in page for path in ok(visitor.get("/openapi.json"))["paths"])
    assert all(visitor.get(link).status_code == 200 for link in links_in(page) if link[0] == "/")
    assert not [link for link in links_in(page) if "//" in link]


def test_an_exported_site_links_only_to_its_own_files(server, revealed):
    for _ in range(2):  # the second finds the board in the cache
        reply = server.admin.get(f"/competitions/{revealed}/exports/site.zip")
    with zipfile.ZipFile(io.BytesIO(reply.content)) as site:
        pages = [name for name in site.namelist() if name.endswith(".html")]
        links = {link for name in pages for link in links_in(site.read(name).decode())}
        assert {link.partition("?")[0] for link in links} == set(site.namelist())
    kinds = {name.partition("-")[0] for name in pages}
    assert kinds == {"index.html", "board", "matrix", "versus", "entry", "revealed", "replay"}


def test_a_sealed_board_is_not_exported(server):
    path = f"/competitions/{server.create()}/exports/site.zip"
    assert server.admin.get(path).status_code == 409
    refused(server.visitor.get(path), 401, "token_missing")
