"""Who may use each route and page. One that is missing from the table fails the test."""

import json
import re
from contextlib import ExitStack, closing, suppress

import pytest
from sqlalchemy import Connection, update
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from blindtrial import Client
from blindtrial_eval.protocol.frames import Request, encode_request
from blindtrial_server.app import create_app
from blindtrial_server.settings import Settings
from blindtrial_server.store.tables import JobRow
from blindtrial_server.web import actions, people_actions, public, team_actions
from tests.support.courses import CLASS, Course, add_staff
from tests.support.jobs import jobs, upload
from tests.support.organizing import brief_competition, play
from tests.support.pages import Browser
from tests.support.runtimes import MARK, lab_competition
from tests.support.server import ok, serving

# The team and the assistant are of the series. The rival and the outsider are a team and an
# organizer of another. `limited` organizes this series only, and `organizer` the whole server.
ROLES = "visitor", "rival", "team", "assistant", "outsider", "limited", "organizer", "admin"

# `…` is a competition of the series, with a secret G, whose test board is sealed.
TABLE = {
    "visitor rival team assistant outsider limited organizer admin": """
        GET /api/v1/health, GET /api/v1/competitions, GET /api/v1/series/{name}, GET /api/v1…
        GET /api/v1…/leaderboard, GET /api/v1…/reveal, GET /api/v1…/exports/bundle.zip
        GET /api/v1…/pairs, POST /api/v1…/join
        GET /, GET /docs, GET /openapi.json, GET /static, GET /videos/{name}.mp4, GET /series/{name}
        GET /sign-in, POST /sign-in, POST /sign-out,
        GET /sign-in/provider, GET …/join, POST …/join
        GET …, GET …/start, GET …/bundle.zip, GET …/{view} board, GET …/{view} matrix
        GET …/{view} versus, GET …/{view} entry, GET …/{view} revealed, GET …/{view} replay
    """,
    "team": """
        POST /api/v1…/runs, POST /api/v1/runs/{id}/abandon
        POST /api/v1/runs/{id}/tasks/{task}/steps, SOCKET /api/v1/runs/{id}/tasks/{task}/stream
        POST /api/v1…/submissions, PUT /api/v1…/nomination, DELETE /api/v1…/nomination
        GET …/team, POST …/team/submissions
        ASK …/team/confirm nominate, ASK …/team/confirm withdraw, ASK …/team/confirm test
        ASK …/team/confirm abandon
    """,
    "team assistant limited organizer admin": """
        GET /api/v1…/runs, GET /api/v1…/submissions, GET /api/v1/runs/{id}
        GET /api/v1/runs/{id}/tasks/{task}, GET /api/v1/runs/{id}/receipt
        GET /api/v1/runs/{id}/queue, GET /api/v1/runs/{id}/output
        GET /runs/{id}, GET /runs/{id}/receipt.json
    """,
    "team limited organizer admin": """
        GET /api/v1…/submissions/{id}/zip, GET /api/v1…/grades, GET …/grades
    """,
    "assistant limited organizer admin": """
        GET /api/v1…/teams, GET /api/v1…/faults, GET /api/v1…/scores, GET /api/v1…/curves
        POST /api/v1…/teams/{name}/extension, POST /api/v1/runs/{id}/refund
        GET /api/v1/jobs?competition
        GET …/organize, GET …/organize/runs, GET …/organize/teams
        ASK …/organize/confirm refund, ASK …/organize/confirm extend
        ASK …/organize/confirm unextend
    """,
    "limited organizer admin": """
        POST /api/v1/competitions, PUT /api/v1…, PATCH /api/v1…, POST /api/v1…/close
        POST /api/v1…/reveal, GET /api/v1…/tasks/{task}/files, GET /api/v1/audit?competition
        POST /api/v1…/teams, POST /api/v1…/roster, DELETE /api/v1…/teams/{name}
        POST /api/v1…/teams/{name}/token, POST /api/v1…/teams/{name}/rename
        POST /api/v1…/teams/{name}/disqualify, POST /api/v1…/teams/{name}/restore
        GET /api/v1…/invites, POST /api/v1…/invites, POST /api/v1…/invites/{id}/revoke
        GET /api/v1…/people, POST /api/v1…/people/{student_id}/move
        POST /api/v1…/people/{student_id}/token, POST /api/v1…/people/{student_id}/remove
        POST /api/v1…/people/{student_id}/erase
        POST /api/v1/jobs/{id}/cancel, POST /api/v1/runs/{id}/ruling
        GET /api/v1…/replays/{stage}, POST /api/v1…/replays/{stage}
        DELETE /api/v1…/replays/{stage}, POST /api/v1…/replays/{stage}/accept
        GET /api/v1…/exports/{table}.csv, GET /api/v1…/exports/site.zip
        GET …/organize/audit, GET …/organize/people, GET …/organize/amend, POST …/organize/amend
        POST …/organize/dates, POST …/organize/teams, POST …/organize/roster
        POST …/organize/invites, GET …/organize/{table}.csv, GET …/organize/site.zip
        ASK …/organize/confirm close, ASK …/organize/confirm reveal, ASK …/organize/confirm cancel
        ASK …/organize/confirm again, ASK …/organize/confirm void, ASK …/organize/confirm count
        ASK …/organize/confirm disqualify, ASK …/organize/confirm restore
        ASK …/organize/confirm reset, ASK …/organize/confirm rename
        ASK …/organize/confirm remove, ASK …/organize/confirm revoke
        ASK …/organize/people/confirm move, ASK …/organize/people/confirm reset
        ASK …/organize/people/confirm remove, ASK …/organize/people/confirm erase
    """,
    # These show each member of staff only what is theirs.
    "assistant outsider limited organizer admin": "GET /api/v1/jobs",
    "outsider limited organizer admin": """
        GET /api/v1/audit, GET /api/v1/organizers, POST /api/v1/runtime-files
        GET /create, POST /create
    """,
    "organizer admin": "GET /api/v1/workers, GET /api/v1/metrics",
    "rival team": "ASK /token",
    # Only the provider's word opens this.
    "": "GET /sign-in/return",
    "admin": "POST /api/v1/organizers, DELETE /api/v1/organizers/{name}",
}


def rows():
    """Each method, path and view or action, with who may. `ASK` is a question and its answer."""
    for roles, entries in TABLE.items():
        for entry in filter(str.strip, re.split("[,\n]", entries)):
            method, path, *variant = entry.replace("…", "/competitions/{slug}").split()
            for verb in ("GET", "POST") if method == "ASK" else (method,):
                yield verb, path, "".join(variant), set(roles.split())


def served(routes, prefix=""):
    for route in routes:
        if router := getattr(route, "original_router", None):
            yield from served(router.routes, prefix + route.include_context.prefix)
        else:
            default = ["SOCKET" if route.path.endswith("stream") else "GET"]
            for method in set(getattr(route, "methods", None) or default) - {"HEAD"}:
                yield method, prefix + route.path.replace(":path", "")


def test_the_table_has_every_route_page_view_and_action(tmp_path):
    app = create_app(Settings(home=tmp_path, workers=0))
    app.state.context.database.close()
    variants = {
        "/competitions/{slug}/{view}": public.VIEWS,
        "/competitions/{slug}/organize/confirm": actions.ACTIONS,
        "/competitions/{slug}/organize/people/confirm": people_actions.ACTIONS,
        "/competitions/{slug}/team/confirm": team_actions.ACTIONS,
    }
    everything = {
        (method, path, variant)
        for method, path in served(app.routes)
        for variant in variants.get(path, [""])
    }
    assert {(verb, path.partition("?")[0], own) for verb, path, own, _ in rows()} == everything


class Scene:
    """Someone of each role, and something real for each route to act on."""

    def __init__(self, host, stack, folder):
        self.host, course = host, Course(host)
        self.slug, self.series, team = course.slug, course.series, course.player("s101")
        self.file = brief_competition(series=course.series)
        self.run, self.open_run = play(team).id, team.open("practice").id
        self.upload = ok(upload(team, stage="practice", nominate=True))
        self.job = jobs(host, self.slug)[0]["id"]
        self.code = ok(course.post("invites"))["code"]
        with host.session() as session:
            session.execute(update(JobRow).values(fault="It broke at force = 0.00081234."))
        with Client(host.url, host.admin_token) as admin:
            file, self.with_files = lab_competition(folder, series=course.series)
            admin.create(file)
        other = Course(host, [{"student_id": "1", "team": "Others"}])
        self.tokens = {
            "visitor": None,
            "rival": other.tokens["1"],
            "team": team.token,
            "assistant": add_staff(host, [course.series], "assistant"),
            "outsider": add_staff(host, [other.series]),
            "limited": add_staff(host, [course.series]),
            "organizer": add_staff(host),
            "admin": host.admin_token,
        }
        self.browsers = {
            role: stack.enter_context(closing(Browser(host, token)))
            for role, token in self.tokens.items()
        }
        self.keys = {
            role: "".join(re.findall(r'name="form_key" value="(\w+)"', browser.page("/"))[:1])
            for role, browser in self.browsers.items()
        }

    def address(self, path, variant):
        ids = {"/jobs/": self.job, "/submissions/": self.upload["id"], "/invites/": "1"}
        ids |= dict.fromkeys(["/steps", "/stream", "/abandon"], self.open_run)
        names = {"/series/": self.series, "/organizers/": "nobody"}
        values = {"slug": self.slug, "task": "car", "stage": "validation", "view": variant}
        values |= {"table": "gradebook", "student_id": "s101"}
        values["id"] = next((ids[part] for part in ids if part in path), self.run)
        values["name"] = next((names[part] for part in names if part in path), "Owls")
        if path.endswith("/files"):
            values |= {"slug": self.with_files, "task": "tide"}
        return path.format(**values).partition("?")[0]

    def body(self, path):
        """One that passes validation, which comes before some of the checks of who may."""
        bodies = {
            "/competitions": self.file,
            "{slug}": {"title": "New", "series": self.series},
            "/join": {"name": "Cats", "code": self.code},
            "/runs": {"stage": "practice"},
            "/steps": {"seq": 0},
            "/nomination": {"submission": self.upload["id"]},
            "/extension": {"closes": "2999-01-01T00:00Z"},
            "/roster": {"students": CLASS},
            "/move": {"team": "Bats"},
            "/ruling": {"ruling": "void"},
        } | {end: {"name": "Cats"} for end in ("/teams", "/rename", "/organizers")}
        return next((body for end, body in bodies.items() if path.endswith(end)), None)

    def ask(self, role, method, path, variant):
        """Return whether the role was let in, and the reply's text."""
        address, browser, token = (
            self.address(path, variant),
            self.browsers[role],
            self.tokens[role],
        )
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        fields = {"stage": "validation"} | ({"competition": self.slug} if "?" in path else {})
        # That page exists only with a provider, which it never calls.
        self.host.context.settings.oidc_issuer = self.host.url if path == "/token" else None
        if method == "SOCKET":
            url = self.host.url.replace("http", "ws") + address
            with connect(url, additional_headers=headers) as stream:
                with suppress(ConnectionClosed):
                    stream.send(encode_request(Request(0)))
                text = stream.recv(60)
            return isinstance(text, bytes) or not is_refusal(json.loads(text)["status"], text), ""
        if path.startswith("/api/"):
            body = self.body(path) if method != "GET" else None
            reply = browser.request(method, address, params=fields, json=body, headers=headers)
        else:
            targets = dict.fromkeys(["refund", "again", "void", "count"], self.run)
            targets |= dict.fromkeys(["nominate", "withdraw", "test"], self.upload["id"])
            targets |= {"abandon": self.open_run, "cancel": self.job}
            target = "s101" if "/people/" in path else targets.get(variant, "Owls")
            fields |= {"action": variant, "target": target, "entry": "Owls"}
            if method == "GET":
                reply = browser.get(address, params=fields)
            else:
                fields |= {"form_key": self.keys[role], "token": self.host.admin_token}
                cookies = list(browser.cookies.jar)
                reply = browser.post(address, data=fields | {"code": self.code, "name": "Owls"})
                browser.cookies.clear()  # some of these sign in or out
                for cookie in cookies:
                    browser.cookies.jar.set_cookie(cookie)
        assert reply.status_code != 500, (role, method, path)
        to_sign_in = reply.headers.get("location", "").startswith("/sign-in")
        return not (to_sign_in or is_refusal(reply.status_code, reply.text)), reply.text


def is_refusal(status, text):
    """What is another's is answered as if it did not exist."""
    if "the session that it opened has ended" in text:  # it signed in, but nothing is kept here
        return False
    return status in (401, 403) or bool(re.search("You have no (run|subm)|is no job", text))


@pytest.fixture
def scene(tmp_path, hosting, monkeypatch):
    with (
        serving(tmp_path / "home", workers=0, requests_per_second=1e6) as host,
        ExitStack() as stack,
    ):
        scene = Scene(host, stack, tmp_path / "lab")
        # From here on nothing is kept, so that every request meets the same server.
        monkeypatch.setattr(Connection, "commit", Connection.rollback)
        yield scene


def test_each_role_is_let_in_where_the_table_says_and_sees_only_its_share(scene):
    wrong, seen = [], dict.fromkeys(ROLES, "")
    for method, path, variant, expected in rows():
        let_in = set()
        # The admin is an organizer of the whole server, so is asked only where those are refused.
        asked = ROLES[:-1] if "organizer" in expected else ROLES
        expected = expected.intersection(asked)
        for role in asked:
            allowed, text = scene.ask(role, method, path, variant)
            let_in |= {role} if allowed else set()
            seen[role] += text
        if let_in != expected:
            wrong.append(f"{method} {path} {variant}: differs for {sorted(let_in ^ expected)}")
    assert not wrong, "\n".join(wrong)

    def who_saw(*texts):
        return [role for role in ROLES if any(text in seen[role] for text in texts)]

    organizers = ["limited", "organizer"]
    for hidden in ("0.00081234", "0.00185678", "lab.py", "Lovelace", "grace@example.edu"):
        assert who_saw(hidden) == organizers, hidden
    assert set(who_saw(MARK)) <= set(organizers)
    assert who_saw(scene.upload["run"]["id"]) == ["team", "assistant", *organizers]
    assert who_saw('"action":"add_organizer"') == ["organizer"]
    listed = {
        role: json.loads(scene.ask(role, "GET", "/api/v1/organizers", "")[1])["total"]
        for role in ("outsider", "limited", "organizer")
    }
    assert listed == {"outsider": 1, "limited": 2, "organizer": 5}
    audit = json.loads(scene.ask("outsider", "GET", "/api/v1/audit", "")[1])["items"]
    assert audit and scene.slug not in {entry["competition"] for entry in audit}
