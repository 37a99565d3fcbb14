"""Every form, sent at once to two servers on one PostgreSQL, and then once more."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import select

from blindtrial_server.app import PAGES
from blindtrial_server.store.tables import Row
from blindtrial_server.usecases.sent_forms import SentForm
from blindtrial_server.usecases.sessions import new_link
from blindtrial_server.web import actions, team_actions
from tests.support.pages import Browser, text_of
from tests.support.postgres import postgres_url
from tests.support.server import car_competition, ok, serving

AGENT = {"file": ("agent.py", b"def act(observation):\n    return 1\n")}
ROSTER = {"file": ("class.csv", b"student_id,team\n007,Larks\n")}
FILE = """slug = "twice"
methodology = "open"
[[tasks]]
name = "car"
domain = "mountain-car"
episodes = 1
theta.force = 0.001
"""
SECRET = re.compile(r"bt_[0-9a-f]{48}|(?:[2-9A-Z]{5}-){3}[2-9A-Z]{5}")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    settings = {"database_url": postgres_url(home), "workers": 0, "requests_per_second": 1e6}
    # Nobody signs in there; it only lets a student make a token.
    settings |= {"oidc_issuer": "https://login.invalid", "oidc_client_id": "course"}
    with serving(home, **settings) as one, serving(home, **settings) as other:
        yield one, other


class World:
    """A competition with the team `owls`, whose jobs nobody plays."""

    def __init__(self, host, stack):
        self.host, self._stack = host, stack
        self.slug = host.create()
        self.root, self.owls = f"/competitions/{self.slug}", host.team(self.slug, "owls")

    def browse(self, token=None):
        return self._stack.enter_context(closing(Browser(self.host, token)))

    def open(self, token, page, button, files=None, /, **typed):
        browser = self.browse(token)
        form = browser.form(page.format(root=self.root), button)
        form.fields |= typed
        return browser, form, files

    def organize(self, page, button, files=None, **typed):
        return self.open(self.host.admin_token, page, button, files, **typed)

    def confirm(self, action, target="", page="organize", **typed):
        browser = self.browse(self.owls.token if page == "team" else self.host.admin_token)
        asked = browser.get(f"{self.root}/{page}/confirm?action={action}&target={target}")
        form = browser.form(asked, "Yes, ")
        form.fields |= typed
        return browser, form, None

    def on_person(self, action, **typed):
        self.post("roster", students=[{"student_id": "007", "team": "larks"}])
        return self.confirm(action, "007", "organize/people", **typed)

    def preview(self, button, **typed):
        browser, form, _ = self.organize("{root}/organize/amend", button, **typed)
        return browser, browser.form(browser.fill(form), "Yes, amend"), None

    def post(self, path, **body):
        return ok(self.host.admin.post(f"{self.root}/{path}", json=body or None))

    def upload(self, **query):
        name, content = AGENT["file"]
        path = f"{self.root}/submissions"
        return ok(self.owls.http.post(path, params={"name": name, **query}, content=content))["id"]

    def begun_run(self):
        run = self.owls.open("test")
        run.step(0)
        return run.id

    def fault(self):
        baselines = [{"name": "random", "agent": "random"}]
        ok(self.host.admin.patch(self.root, json={"baselines": baselines}))
        return ok(self.host.admin.get(f"{self.root}/faults"))["items"][0]["run"]

    def job(self):
        self.upload(stage="practice")
        return ok(self.host.admin.get("/jobs", params={"competition": self.slug}))["items"][0]["id"]

    def student(self):
        return self.post("roster", students=[{"student_id": "7", "team": "owls"}])["people"][0]

    def link(self):
        with self.host.session() as session:
            return new_link(session, self.owls.token).partition("#")[2]


def after(_, value):
    return value


LATER = "2999-01-01T00:00"
# Each gives a browser, its form and the form's files.
FORMS = {
    "sign in": lambda w: w.open(None, "/sign-in", "Sign in", token=w.owls.token),
    "link": lambda w: w.open(None, "/sign-in", "Continue", link=w.link()),
    "sign out": lambda w: w.open(w.owls.token, "/", "Sign out"),
    "token": lambda w: w.open(w.student()["token"], "/token", "Make a token"),
    "join": lambda w: w.open(None, "{root}/join", "Join", code=w.post("invites")["code"], name="a"),
    "create": lambda w: w.organize("/create", "Create", text=FILE),
    "roster": lambda w: w.organize("{root}/organize/teams", "Import", ROSTER),
    "add team": lambda w: w.organize("{root}/organize/teams", "Add", name="larks"),
    "invite": lambda w: w.organize("{root}/organize/teams", "Make an invite code"),
    "date": lambda w: w.organize("{root}/organize/amend", "Preview the move", time=LATER),
    "amend": lambda w: w.preview("Preview the move", time=LATER),
    "upload": lambda w: w.open(w.owls.token, "{root}/team", "Upload", AGENT, play="validation"),
    "close": lambda w: w.confirm("close"),
    "reveal": lambda w: after(w.post("close"), w.confirm("reveal")),
    "refund": lambda w: w.confirm("refund", w.begun_run()),
    "cancel": lambda w: w.confirm("cancel", w.job()),
    "again": lambda w: w.confirm("again", w.fault()),
    "void": lambda w: w.confirm("void", w.fault()),
    "count": lambda w: w.confirm("count", w.fault()),
    "extend": lambda w: w.confirm("extend", "owls", closes=LATER),
    "unextend": lambda w: w.confirm(
        "unextend", w.post("teams/owls/extension", closes=f"{LATER}Z")["name"]
    ),
    "disqualify": lambda w: w.confirm("disqualify", "owls"),
    "restore": lambda w: w.confirm("restore", w.post("teams/owls/disqualify")["name"]),
    "reset": lambda w: w.confirm("reset", "owls"),
    "rename": lambda w: w.confirm("rename", "owls", team="larks"),
    "remove": lambda w: w.confirm("remove", "owls"),
    "move": lambda w: w.on_person("move", team="owls"),
    "reset person": lambda w: w.on_person("reset"),
    "erase": lambda w: w.on_person("erase"),
    "revoke": lambda w: w.confirm("revoke", w.post("invites")["id"]),
    "nominate": lambda w: w.confirm("nominate", w.upload(), "team"),
    "withdraw": lambda w: w.confirm("withdraw", w.upload(nominate=True), "team"),
    "test": lambda w: w.confirm("test", w.upload(), "team"),
    "abandon": lambda w: w.confirm("abandon", w.begun_run(), "team"),
}
SHOW_A_SECRET = {"token", "join", "roster", "add team", "invite", "reset", "reset person"}


def stored(host):
    """Every row, less those that the servers' own chores change."""
    chores = {"workers", "jobs", "job_parts", "run_tasks", "step_digests"}
    with host.context.database.read() as session:
        return {
            name: sorted(map(repr, session.execute(select(table))))
            for name, table in Row.metadata.tables.items()
            if name not in chores
        }


def meet_before_claiming(monkeypatch):
    claim, meeting, met = SentForm.claim, threading.Barrier(2, timeout=60), set()

    def racing(form):
        if len(met) < 2:
            met.add(form)
            meeting.wait()
        return claim(form)

    monkeypatch.setattr(SentForm, "claim", racing)


def test_every_form_happens_once_and_shows_its_first_result(servers, monkeypatch):
    one, other = servers
    sent = set()
    for name, make in FORMS.items():
        with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
            world = World(one, stack)
            browser, form, files = make(world)
            before = stored(one)

            def send(host, browser=browser, form=form, files=files):
                return browser.post(host.url + form.action, data=form.fields, files=files)

            meet_before_claiming(patch := stack.enter_context(monkeypatch.context()))
            first, second = pool.map(send, servers)
            patch.undo()
            done = stored(one)
            third = send(other)
        assert first.status_code in (200, 303), (name, text_of(first.text))
        seen = [(x.status_code, x.headers.get("location"), x.text) for x in (first, second, third)]
        assert seen[0] == seen[1] == seen[2], name
        assert stored(other) == done != before, name
        assert len(done["audit_log"]) - len(before["audit_log"]) <= 1, name
        secrets = SECRET.findall(first.text)
        assert bool(secrets) == (name in SHOW_A_SECRET), name
        secrets += [form.fields.get("form_id", "no id"), *browser.cookies.values()]
        assert not [secret for secret in secrets if secret in repr(done)], name
        sent.add(form.action)

    routes = [route for page in PAGES for route in page.router.routes if "POST" in route.methods]
    missed = [own.path for own in routes if not any(map(own.path_regex.match, sent))]
    assert missed + [x for x in {*actions.ACTIONS, *team_actions.ACTIONS} if x not in FORMS] == []


def test_a_session_and_its_pages_work_on_either_server(servers):
    one, other = servers
    with ExitStack() as stack:
        world = World(one, stack)
        admin = world.browse(one.admin_token)
        form = admin.form(f"{other.url}{world.root}/organize/teams", "Add")
        [token] = set(SECRET.findall(text_of(admin.fill(form, name="larks").text)))
        with closing(Browser(other, token)) as larks:
            assert "larks" in larks.page(f"{one.url}{world.root}/team")
            larks.fill(larks.form("/", "Sign out"))
            assert larks.get(f"{one.url}{world.root}/team").status_code == 303
        assert "Added the team larks." in admin.page(f"{other.url}{world.root}/organize/audit")


def test_a_refused_form_can_be_sent_again_and_a_fresh_page_is_a_new_form(server, browse):
    slug, admin = server.create(car_competition()), browse(server.admin_token)
    page = f"/competitions/{slug}/organize/confirm?action=reveal"
    form = admin.form(page, "Yes, reveal")
    assert admin.fill(form).status_code == 409
    server.close_competition(slug)
    assert admin.fill(form).status_code == 303
    for _ in range(2):
        admin.fill(admin.form(f"/competitions/{slug}/organize/teams", "Make an invite code"))
    assert ok(server.admin.get(f"/competitions/{slug}/invites"))["total"] == 2


def test_a_kept_reply_is_shown_to_nobody_else(server, browse):
    slug, admin, joiner = server.create(), browse(server.admin_token), browse()
    invite = admin.form(f"/competitions/{slug}/organize/teams", "Make an invite code")
    [code] = SECRET.findall(admin.fill(invite).text)
    join = joiner.form(f"/competitions/{slug}/join", "Join")
    assert SECRET.search(joiner.fill(join, code=code, name="owls").text)
    assert not SECRET.search(joiner.fill(invite).text + browse().fill(invite).text)
    joiner.fill(joiner.form("/", "Sign out"))
    again = joiner.fill(join, code=code, name="owls")
    assert again.status_code == 403 and "bt_" not in again.text and "Sign in" in again.text


def test_a_form_whose_server_stopped_is_not_carried_out_again(server, browse, clock, monkeypatch):
    slug, admin = server.create(), browse(server.admin_token)
    form = admin.form(f"/competitions/{slug}/organize/teams", "Make an invite code")
    monkeypatch.setattr(SentForm, "keep", lambda *_: None)
    admin.fill(form)
    clock.advance(minutes=1)
    assert "look whether it took effect" in admin.fill(form).text
    assert ok(server.admin.get(f"/competitions/{slug}/invites"))["total"] == 1
