"""Signing in through a real provider. test_term.py takes the main path in a browser."""

import re
import socket
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from blindtrial_envs.errors import InputError
from blindtrial_server.cli import read_settings
from blindtrial_server.settings import Settings
from tests.support.courses import Course
from tests.support.pages import Browser, text_of
from tests.support.server import ok, refused, serving
from tests.support.sign_on import provider_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with (
        serving(tmp_path_factory.mktemp("home"), requests_per_second=1e6, workers=0) as host,
        provider_for(host),
    ):
        yield host


@pytest.fixture(scope="module")
def course(server):
    course = Course(server)
    course.enrol(
        [
            {"student_id": "s104", "email": "alone@example.edu"},
            {"student_id": "s105", "team": "Bats", "email": "shared@example.edu"},
            {"student_id": "s106", "team": "Owls", "email": "shared@example.edu"},
            {"student_id": "s107", "team": "Owls", "email": "kim@example.edu"},
        ]
    )
    return course


@pytest.fixture
def configure(server, monkeypatch):
    return lambda name, value: monkeypatch.setattr(server.context.settings, f"oidc_{name}", value)


def return_address(browser, login, next="", **changed):
    """Go to the provider, with `changed` parameters, and log in. Stop before the way back."""
    sent = browser.get("/sign-in/provider", params={"next": next})
    assert sent.status_code == 303, text_of(sent.text)
    url = httpx.URL(sent.headers["location"]).copy_merge_params(changed)
    assert url.params["code_challenge_method"] == "S256"
    resume = browser.post(browser.get(url, follow_redirects=True).url, data={"login": login})
    return browser.get(resume.headers["location"]).headers["location"]


def arrive(browser, login, **options):
    return browser.get(return_address(browser, login, **options))


def assert_refused(browser, reply, words, status=403):
    assert (reply.status_code, words in text_of(reply.text)) == (status, True), text_of(reply.text)
    assert "Sign out" not in browser.page("/")


def test_a_student_signs_in_and_makes_a_token(server, course, browse):
    browser, elsewhere = browse(), browse(course.tokens["s102"])
    team_page = f"/competitions/{course.slug}/team"
    assert arrive(browser, "Grace@Example.edu", next=team_page).headers["location"] == team_page
    made = browser.fill(browser.form("/token", "Make a token"))
    token = re.search(r"bt_\w+", made.text)[0]
    run = ok(server.http(token).post(f"/competitions/{course.slug}/runs", json={"stage": "test"}))
    assert (run["team"], run["started_by"]) == ("Owls", "s102")
    refused(course.player("s102").ask(), 401, "token_unknown")
    log = browse(server.admin_token).page(f"/competitions/{course.slug}/organize/audit")
    assert "s102 made a token of their own." in log and token not in log
    form = browser.form("/token", "Make a token")
    assert 'href="/sign-in/provider"' in elsewhere.fill(form).text  # whose session has ended
    ok(course.player("s101").ask())
    assert "Sign out" in browser.page("/") and "Sign out" not in elsewhere.page("/")
    assert browse(course.tokens["Owls"]).get("/token").status_code == 403
    ok(course.post("people/s102/remove"))
    assert "Sign out" not in browser.page("/")
    assert_refused(stranger := browse(), arrive(stranger, "grace@example.edu"), "in no team")


def test_someone_with_several_roles_chooses(server, course, browse):
    body = {"name": "Alan", "role": "assistant", "login": "alan@example.edu"}
    ok(server.admin.post("/organizers", json=body))
    browser = browse()
    choice = arrive(browser, "alan@example.edu", next="//elsewhere.example")
    assert f"Bats in {course.series}" in choice.text and "Sign out" not in browser.page("/")
    assert browser.fill(browser.form(choice, "Alan, assistant")).headers["location"] == "/"
    assert "<bdi>Alan</bdi>" in browser.page("/")


def test_a_chosen_claim_is_matched_to_the_id(course, browse, configure):
    configure("claim", "preferred_username")
    assert arrive(browse(), "s101@anywhere").headers["location"] == f"/series/{course.series}"
    configure("claim", "student_number")
    assert_refused(browser := browse(), arrive(browser, "s101@anywhere"), "did not say")


@pytest.mark.parametrize(
    ("login", "words"),
    [
        ("unverified ada@example.edu", "has not verified that ada@example.edu is your address"),
        ("eve@example.edu", "eve@example.edu is on no roster of this server"),
        ("\N{KELVIN SIGN}im@example.edu", "on no roster"),
        ("alone@example.edu", "on the roster, but in no team"),
        ("shared@example.edu", "fits several people"),
        ("", "did not sign you in: access_denied"),
    ],
)
def test_anybody_else_is_told_why(course, browse, login, words):
    assert_refused(browser := browse(), arrive(browser, login), words)


def test_a_wrong_issuer_is_refused(server, course, browse, configure):
    issuer, browser = server.context.settings.oidc_issuer, browse()
    configure("issuer", f"{issuer}/")
    assert_refused(browser, browser.get("/sign-in/provider"), "but the configured issuer is")
    # Here the metadata agrees, and the signed token does not.
    configure("issuer", f"{issuer}/other")
    assert_refused(browser, arrive(browser, "ada@example.edu"), "'iss'")


def test_compose_passes_every_setting_of_the_provider_on():
    compose = (Path(__file__).parents[3] / "compose.yaml").read_text()
    passed = re.findall(r"BLINDTRIAL_(OIDC_\w+):$", compose, re.MULTILINE)
    assert passed == [name.upper() for name in Settings.model_fields if name.startswith("oidc_")]


def test_an_expired_token_is_refused(course, browse, configure):
    configure("client_id", "slow-clock")
    assert_refused(browser := browse(), arrive(browser, "ada@example.edu"), "expired_token")


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"nonce": "another"}, "'nonce'"),
        ({"state": "another"}, "not begun in this browser"),
        ({"code_challenge": "a" * 43}, "invalid_grant"),
    ],
)
def test_the_answer_must_be_to_this_very_attempt(course, browse, changed, words):
    assert_refused(browser := browse(), arrive(browser, "ada@example.edu", **changed), words)


def test_the_way_back_works_once_and_only_in_its_browser(course, browse):
    browser, other = browse(), browse()
    address = return_address(browser, "ada@example.edu")
    assert_refused(other, other.get(address), "not begun in this browser")
    assert browser.get(address).status_code == 303
    assert browser.get(address).status_code == 403


def test_a_provider_that_is_down_leaves_tokens_working(course, browse, configure):
    with closing(socket.socket()) as unserved:
        unserved.bind(("127.0.0.1", 0))
        configure("issuer", f"http://127.0.0.1:{unserved.getsockname()[1]}")
        assert_refused(browser := browse(), browser.get("/sign-in/provider"), "be reached", 503)
    assert "Sign out" in browse(course.tokens["s101"]).page("/")


def test_it_is_off_unless_configured(server, course, configure):
    configure("issuer", None)
    with closing(Browser(server, course.tokens["s101"])) as browser:
        assert "/sign-in/provider" not in browser.page("/sign-in")
        assert "/token" not in browser.page("/")
        assert {browser.get(path).status_code for path in ("/sign-in/provider", "/token")} == {404}
    with pytest.raises(InputError, match="oidc_client_id: is missing"):
        read_settings(oidc_issuer="https://login.example.edu")
    with pytest.raises(InputError, match="https://"):
        read_settings(oidc_issuer="http://login.example.edu", oidc_client_id="course")
