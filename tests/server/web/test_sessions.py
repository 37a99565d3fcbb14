import pytest

from blindtrial_server.usecases.sessions import new_link
from blindtrial_server.web import actions, amending, creating, organizer
from blindtrial_server.web.page_request import COOKIE
from tests.support.pages import Browser, text_of
from tests.support.server import car_competition, ok, refused


def signed_in(browser):
    return "Sign out" in browser.page("/")


def test_the_cookie_is_guarded_and_is_not_the_token(server, browse):
    response = browse().post("/sign-in", data={"token": f" {server.admin_token}\n"})
    cookie = response.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert server.admin_token not in cookie + response.headers["location"]
    over_tls = {"Origin": server.url.replace("http:", "https:")}
    response = browse().post("/sign-in", data={"token": server.admin_token}, headers=over_tls)
    assert "Secure" in response.headers["set-cookie"]


def test_the_cookie_is_secure_behind_a_proxy_that_ends_https(server, browse):
    slug, proxied = server.create(), {"X-Forwarded-Proto": "https"}
    code = ok(server.admin.post(f"/competitions/{slug}/invites"))["code"]
    forms = {
        "/sign-in": {"token": server.admin_token},
        f"/competitions/{slug}/join": {"code": code, "name": "owls"},
    }
    for path, fields in forms.items():
        assert "Secure" in browse().post(path, data=fields, headers=proxied).headers["set-cookie"]


def test_a_cookie_does_not_authorize_the_rest_api(server, browse):
    browser = browse(server.admin_token)
    refused(browser.get("/api/v1/audit"), 401, "token_missing")
    refused(server.http(browser.cookies[COOKIE]).get("/audit"), 401, "token_unknown")


def test_resetting_a_token_ends_its_sessions_and_links(server, browse):
    slug = server.create()
    team = server.team(slug, "owls")
    browser = browse(team.token)
    with server.session() as session:
        key = new_link(session, team.token).partition("#")[2]
    assert signed_in(browser)
    path = f"/competitions/{slug}/organize/confirm"
    assert "bt_" in browse(server.admin_token).submit(path, action="reset", target="owls").text
    assert not signed_in(browser)
    assert browser.post("/sign-in", data={"link": key}).status_code == 403


def test_a_link_works_once_and_for_an_hour(server, browse, clock):
    with server.session() as session:
        used, late = (new_link(session, server.admin_token).partition("#")[2] for _ in range(2))
    browser = browse()
    browser.cookies[COOKIE] = used
    assert not signed_in(browser)
    assert browse().post("/sign-in", data={"link": used}).status_code == 303
    assert "has been used" in browse().post("/sign-in", data={"link": used}).text
    clock.advance(minutes=61)
    assert "has expired" in browse().post("/sign-in", data={"link": late}).text


def test_a_session_ends_on_signing_out_or_after_two_weeks(server, browse, clock):
    leaving, staying = browse(server.admin_token), browse(server.admin_token)
    key = leaving.cookies[COOKIE]
    leaving.submit("/sign-out")
    leaving.cookies[COOKIE] = key
    assert (signed_in(leaving), signed_in(staying)) == (False, True)
    clock.advance(days=15)
    assert not signed_in(staying)


@pytest.mark.parametrize("target", ["//example.invalid", "/\\example.invalid", "http://x.invalid"])
def test_signing_in_leads_to_no_other_site(server, browse, target):
    response = browse().post("/sign-in", data={"token": server.admin_token, "next": target})
    assert response.headers["location"] == "/"


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://example.invalid"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_a_form_from_another_site_does_nothing(server, browse, headers):
    slug = server.create()
    path = f"/competitions/{slug}/organize/confirm"
    assert (
        browse(server.admin_token).submit(path, headers=headers, action="close").status_code == 403
    )
    assert not ok(server.visitor.get(f"/competitions/{slug}"))["closed"]
    response = browse().post("/sign-in", data={"token": server.admin_token}, headers=headers)
    assert response.status_code == 403


def test_every_organizers_page_refuses_the_wrong_caller_and_a_form_without_its_key(server, browse):
    slug = server.create()
    visitor, team, admin = browse(), browse(server.team(slug).token), browse(server.admin_token)
    routes = [
        route for pages in (organizer, actions, amending, creating) for route in pages.router.routes
    ]
    assert len(routes) > 10
    for route in routes:
        path = route.path.format(slug=slug, table="scores")
        if "GET" in route.methods:
            assert visitor.get(path).headers["location"].startswith("/sign-in"), path
            assert team.get(path).status_code == 403, path
        else:
            assert "session had ended" in visitor.post(path).text, path
            assert team.submit(path).status_code == 403, path
            assert "another token" in admin.post(path, data={"action": "close"}).text, path


def test_a_team_sees_no_other_teams_run_or_page(server, browse):
    slug = server.create()
    run = server.team(slug).open("test")
    rival = browse(server.team(slug).token)
    assert rival.get(f"/runs/{run.id}").status_code == 404
    assert rival.get(f"/competitions/{server.create()}/team").status_code == 403


def test_an_upload_is_sized_and_keyed_before_it_is_taken(server, browse):
    slug = server.create(car_competition(hosted={"upload_mb": 1}))
    team, path = browse(server.team(slug).token), f"/competitions/{slug}/team/submissions"
    large = team.submit(path, files={"file": ("a.py", b"#" * 1_200_000)}, play="practice")
    assert large.status_code == 413 and "larger than 1 MiB" in text_of(large.text)
    assert team.post(path, content=iter([b"unsized"])).status_code == 411
    assert team.post(path, files={"file": ("a.py", b"#")}).status_code == 403
    assert "Choose a .py file" in team.submit(path, play="practice").text


@pytest.mark.parametrize("origin", ["http://[", "http://[word]", "null"])
def test_a_form_whose_origin_is_no_address_is_refused(server, origin):
    with Browser(server) as browser:
        fields = {"token": server.admin_token}
        assert browser.post("/sign-in", data=fields, headers={"Origin": origin}).status_code == 403
