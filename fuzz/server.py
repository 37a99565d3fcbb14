"""Schemathesis against a server on loopback: python -m fuzz.server api|pages FOLDER EXAMPLES.

Each caller gets competitions of its own, with real runs and uploads; `hooks` aims at them.
"""

import json
import logging
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import tomli_w
from fastapi.openapi.utils import get_openapi

from blindtrial_server.app import PAGES
from blindtrial_server.middleware import metrics
from fuzz.world import competition, finished_competition, played_competition
from tests.support.jobs import ByHand
from tests.support.server import Host, Team, ok, serving

HERE = Path(__file__).parent
SECONDS_FOR_A_REQUEST = 20
# Routes that read a body or a rich query get more examples than the rest.
_RICH = r"(P\w+ .*(/competitions|slug}|steps|teams|roster|extension|runs|join|confirm)|view})$"
_RICH_FACTOR = 8
AGENT = "def push(observation):\n    return 2\n"


class Record(logging.Handler):
    """The server's own account of what it answered, and of what went wrong."""

    def __init__(self) -> None:
        super().__init__()
        self.statuses: dict[str, Counter[int]] = defaultdict(Counter)
        self.errors: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            self.errors.append(self.format(record))
        elif record.msg == "request":
            self.statuses[record.fields["route"]][record.fields["status"]] += 1


def main(target: str, where: str, examples: str) -> int:
    folder, record, failed = Path(where), Record(), False
    with (
        TemporaryDirectory() as home,
        serving(Path(home), workers=0, requests_per_second=1e6) as host,
    ):
        schema = (
            _pages_schema() if target == "pages" else httpx.get(f"{host.url}/openapi.json").json()
        )
        (folder / "openapi.json").write_text(json.dumps(schema))
        (folder / "schemathesis.toml").write_text(_config(int(examples)))
        log = logging.getLogger("blindtrial.server")
        log.setLevel(logging.INFO)
        metrics._QUIET_ROUTES = ()  # or the steps that succeed would not be counted
        for caller in ("organizer", "team", "nobody"):
            world = {"worlds": _worlds(host, caller, target), "competition": competition()}
            log.addHandler(record)
            failed |= _schemathesis(host, folder, world, target) != 0
            log.removeHandler(record)
            if caller == "team":  # after this, a page's redirect to sign in would count as success
                never = [route for route, seen in record.statuses.items() if min(seen) >= 400]
    for route, statuses in sorted(record.statuses.items()):
        print(route, dict(sorted(statuses.items())))
    print(*dict.fromkeys(record.errors), sep="\n\n")
    kinds = Counter()
    for statuses in record.statuses.values():
        kinds.update(statuses)
    print(f"Sent {kinds.total():,} requests: {dict(sorted(kinds.items()))}")
    print(f"Never got past a refusal: {', '.join(sorted(set(never) - {'none'})) or 'none'}")
    return failed or bool(record.errors)


def _config(examples: int) -> str:
    rich = {"include-name-regex": _RICH, "generation": {"max-examples": _RICH_FACTOR * examples}}
    return tomli_w.dumps({"generation": {"max-examples": examples}, "operations": [rich]})


def _pages_schema() -> dict:
    """The pages are left out of the published schema, but FastAPI can describe them too."""
    routes = [route for module in PAGES for route in module.router.routes]
    for route in routes:
        route.include_in_schema = True
    schema = get_openapi(title="Pages", version="1", routes=routes)
    text = {"schema": {"type": "string"}}
    for path in ("/competitions/{slug}", "/competitions/{slug}/{view}"):  # these read their own
        in_path = [
            {"name": n, "in": "path", "required": True} for n in re.findall(r"{(\w+)}", path)
        ]
        query = ("stage", "task", "entry", "rival", "row", "column", "lane", "episode")
        in_query = [{"name": name, "in": "query"} for name in query]
        schema["paths"][path]["get"]["parameters"] = [p | text for p in in_path + in_query]
    return schema


def _worlds(host: Host, caller: str, target: str) -> dict[str, dict]:
    """Requests that end things go to `spare`, and amendments to `unplayed`, where they can pass."""
    baselines = [{"name": "chance", "agent": "random"}]
    teams = {
        "open": played_competition(host, "validation", baselines=baselines),
        "spare": played_competition(host, "validation"),
        "unplayed": played_competition(host),
        "finished": finished_competition(host),
    }
    worker = ByHand(host)
    while order := worker.take(hosts=False):
        worker.finish(order)
    ok(host.admin.post(f"/competitions/{teams['open'].slug}/replays/test"))
    worlds = {}
    for name, own in teams.items():
        token = {"organizer": host.admin_token, "team": own.token}.get(caller)
        worlds[name] = _things(host, own, name != "finished")
        worlds[name] |= {"token": token} | (_session(host, token) if target == "pages" else {})
    return worlds


def _things(host: Host, own: Team, is_open: bool) -> dict:
    path = f"/competitions/{own.slug}"
    invite = ok(host.admin.post(f"{path}/invites"))
    uploads, stepping = [], []
    if is_open:
        stepping = [own.open("validation"), own.open("practice", lanes=3)]
        stepping[1].step(0)
        query = {"stage": "practice", "name": "agent.py"}
        uploads.append(ok(own.http.post(f"{path}/submissions", params=query, content=AGENT))["id"])
    jobs = ok(host.admin.get("/jobs", params={"competition": own.slug}))["items"]
    return {
        "slug": own.slug,
        "code": invite["code"],
        "invites": [invite["id"]],
        "runs": [run["id"] for run in ok(own.http.get(f"{path}/runs"))["items"]],
        "stepping": [run.id for run in stepping],
        "jobs": [job["id"] for job in jobs],
        "submissions": uploads,
    }


def _session(host: Host, token: str | None) -> dict:
    if token is None:
        return {}
    with httpx.Client(base_url=host.url, follow_redirects=True) as browser:
        page = browser.post("/sign-in", data={"token": token}).text
        [form_key, *_] = re.findall(r'name="form_key" value="(\w+)"', page)
        return {"cookies": dict(browser.cookies), "form_key": form_key}


def _schemathesis(host: Host, folder: Path, world: dict, target: str) -> int:
    checks = "not_a_server_error" + ",response_schema_conformance" * (target == "api")
    command = [
        *(HERE / ".venv/bin/schemathesis", "--config-file", "schemathesis.toml"),
        *("run", "openapi.json", "--url", host.url),
        *("--checks", checks, "--phases", "fuzzing"),
        *("--request-timeout", str(SECONDS_FOR_A_REQUEST), "--no-shrink", "--no-color"),
        *("--generation-with-security-parameters", "false", "--generation-database", "none"),
        *("--suppress-health-check", "all", "--warnings", "off"),
        *("--exclude-path", "/sign-out"),
    ]
    hooks = {"SCHEMATHESIS_HOOKS": "fuzz.hooks", "PYTHONPATH": str(HERE.parent)}
    env = os.environ | hooks | {"FUZZ_WORLD": json.dumps(world)}
    return subprocess.call(command, cwd=folder, env=env)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
