"""A server that a proxy shows under a path."""

import re
from contextlib import closing

import pytest

from blindtrial_server.settings import Settings
from blindtrial_server.web import oidc
from tests.support.pages import Browser, links_in
from tests.support.server import serving

PREFIX = "/courses/rl"
PROVIDER = {"oidc_issuer": "https://provider.invalid", "oidc_client_id": "us"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with serving(home, path_prefix=f"{PREFIX}/", workers=0, **PROVIDER) as host:
        yield host


def test_links_forms_redirects_and_cookies_stay_under_the_prefix(server):
    slug = server.create()
    root = f"{PREFIX}/competitions/{slug}"
    server.team(slug).run(lambda seen: 1, url=server.url + PREFIX)
    with closing(Browser(server)) as browser:
        asked = browser.get(f"{root}/organize/teams").headers["location"]
        assert asked.startswith(f"{PREFIX}/sign-in?")
        signed = browser.fill(browser.form(asked, "Sign in"), token=server.admin_token)
        assert signed.headers["location"] == f"{root}/organize/teams"
        assert f"Path={PREFIX};" in signed.headers["set-cookie"]
        assert browser.get(f"{root}/organize/").headers["location"] == f"{root}/organize"
        assert server.url + PREFIX in browser.page(f"{root}/start")
        for path in (PREFIX, root, f"{root}/organize", f"{root}/organize/runs"):
            page = browser.page(path)
            own = re.findall(r'="(/[^"]*)"', page)
            assert own and all(re.match(f"{PREFIX}/(?!courses)", link) for link in own), own
        for link in links_in(page):
            assert "/static/" not in link or browser.get(link).status_code == 200
        left = browser.fill(browser.form(root, "Sign out"))
        assert left.headers["location"] == f"{PREFIX}/" and not browser.cookies


def test_a_proxy_may_remove_the_prefix(server):
    with closing(Browser(server)) as browser:
        assert f'href="{PREFIX}/sign-in"' in browser.page("/")


def test_a_provider_sends_people_back_under_the_prefix(server, monkeypatch):
    async def authorization_url(settings, attempt):
        return f"https://provider.invalid/?to={attempt.redirect_uri}"

    monkeypatch.setattr(oidc, "authorization_url", authorization_url)
    with closing(Browser(server)) as browser:
        sent = browser.get(f"{PREFIX}/sign-in/provider").headers
    assert sent["location"] == f"https://provider.invalid/?to={server.url}{PREFIX}/sign-in/return"
    assert f"Path={PREFIX}/sign-in/return;" in sent["set-cookie"]


@pytest.mark.parametrize("prefix", ["rl", "//host", '/a"b', "/..", "/api", "/competitions/rl"])
def test_a_prefix_that_cannot_work_is_refused(prefix):
    with pytest.raises(ValueError, match="path_prefix"):
        Settings(path_prefix=prefix)
