"""Every command that a page prints works as it is pasted, in each phase of a competition."""

import html
import os
import re
import shlex
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from typer.testing import CliRunner

from blindtrial._cli import app
from blindtrial_server.usecases import exports
from tests.support.boards import enter
from tests.support.jobs import small
from tests.support.pages import text_of
from tests.support.server import ok, refused, wait_until


def blocks(page, kind=""):
    return [
        html.unescape(text)
        for text in re.findall(f"<pre[^>]*><code{kind}>(.*?)</code>", page, re.S)
    ]


def commands_on(page):
    """The other blocks are TOML, or lists of libraries."""
    found = [block for block in blocks(page) if re.match("blindtrial|export|pip|printf", block)]
    assert not [block for block in blocks(page) if block not in found and "blindtrial " in block]
    return [line for block in found for line in block.splitlines()]


class Terminal:
    """A new one, in an empty folder. Blindtrial's commands run in this process."""

    def __init__(self, folder, patch):
        self.patch, self.env, self.ran = patch, {"BLINDTRIAL_URL": None}, []
        self.env["BLINDTRIAL_TOKEN"] = None
        folder.mkdir()
        patch.chdir(folder)

    def paste(self, line, typed=""):
        program, *words = shlex.split(line)
        if program == "blindtrial":
            done = CliRunner().invoke(app, words, env=self.env, catch_exceptions=False)
            assert done.exit_code == 0, f"{line}\n{done.output}"
            self.ran.append(" ".join(word for word in words if word in KNOWN))
        elif program == "pip":  # the tests of the wheel install it
            assert line == "pip install ."
        else:
            script = f"set -e; {line}; echo; pwd; env | grep ^BLINDTRIAL_ || true"
            bare = {"PATH": os.environ["PATH"]}
            output = subprocess.check_output(
                ["bash", "-c", script], input=f"{typed}\n", env=bare, text=True
            )
            _, folder, *variables = output.splitlines()
            self.patch.chdir(folder)
            self.env |= dict(variable.split("=", 1) for variable in variables)


KNOWN = {"fetch", "evaluate", "run", "submit", "board", "export", "verify"}
KNOWN |= {"practice", "validation", "test", "--nominate"}


@pytest.mark.usefixtures("hosting")
def test_every_printed_command_works_in_every_phase(server, browse, clock, tmp_path, monkeypatch):
    file = small({"episodes": 1, "max_episode_steps": 5}, lanes=1)
    for stage, opens in (("practice", 2), ("validation", 3), ("test", 4)):
        file[stage] |= {
            "opens": f"2999-01-0{opens}T00:00Z",
            "closes": f"2999-01-0{opens + 1}T00:00Z",
        }
    slug, numbers = server.create(file), count()
    root, team = f"/competitions/{slug}", server.team(slug)

    def follow_the_pages():
        pages = {}
        for token in (None, team.token, server.admin_token):
            crawled = browse(token).crawl(root).values()
            pages |= dict.fromkeys(tuple(commands_on(page.text)) for page in crawled)
        ran = []
        for commands in filter(None, pages):
            terminal = Terminal(tmp_path / str(next(numbers)), monkeypatch)
            for line in commands:
                if "--stage test" in line or "--nominate" in line:
                    # The page says to choose one, so each is another team's.
                    terminal.env["BLINDTRIAL_TOKEN"] = server.team(slug).token
                terminal.paste(line, team.token)
            ran += terminal.ran
        return [command for command in ran if command not in ("fetch", "evaluate", "board")], ran

    phases = {
        1: ["submit --nominate"],
        2: ["run practice", "submit practice", "submit --nominate"],
        3: ["run validation", "submit validation", "submit --nominate"],
        4: ["run test", "submit test", "submit --nominate"],
        5: [],
    }
    for day, expected in phases.items():
        clock.set(f"2999-01-0{day}T12:00Z")
        played, ran = follow_the_pages()
        assert played == expected and ran[:2] == ["fetch", "evaluate"] and ran[-1] == "board"
    wait_until(lambda: not server.board(slug, "test")["waiting_for"])
    ok(server.admin.post(f"{root}/reveal"))
    assert follow_the_pages()[0] == ["export", "verify"]


def test_the_agent_on_the_start_page_plays(server, browse, tmp_path, monkeypatch):
    page = browse().page(f"/competitions/{server.create(small())}/start")
    assert "not on PyPI" in page
    terminal, (agent,) = Terminal(tmp_path / "home", monkeypatch), blocks(page, ' class="python"')
    *before, evaluate = commands_on(page)[:5]
    for line in before:
        terminal.paste(line)
    Path("agent/agent.py").write_text(agent)
    terminal.paste(evaluate)
    assert terminal.ran == ["fetch", "evaluate"]


def test_start_offers_only_what_this_team_can_play(server, browse):
    file = small(validation={"lanes": 2, "play": "remote"}, test={"lanes": 2, "play": "hosted"})
    slug = server.create(file)
    spent, path = server.team(slug, "spent"), f"/competitions/{slug}/start"
    with server.session() as session:
        enter(session, slug, "test", {"spent": [0, 0]})

    def offered(token):
        return re.findall(
            r"(run|submit) \S+ agent --(?:stage )?(\w+)", text_of(browse(token).page(path))
        )

    unscored = [("run", "practice"), ("submit", "practice"), ("run", "validation")]
    assert offered(None) == [*unscored, ("submit", "test"), ("submit", "nominate")]
    assert offered(spent.token) == unscored


def test_a_crowd_waits_for_one_bundle_and_holds_up_nothing_else(server, browse, monkeypatch):
    slug, written, go_on = server.create(), [], threading.Event()
    link, route = f"/competitions/{slug}/bundle.zip", f"/competitions/{slug}/exports/bundle.zip"
    write = exports.write_bundle

    def slowly(*arguments):
        written.append(slug)
        assert go_on.wait(60)
        yield from write(*arguments)

    monkeypatch.setattr(exports, "write_bundle", slowly)
    with server.session() as session:
        enter(session, slug, "test", {"a": [1] * 8})
    server.close_competition(slug)
    refused(server.visitor.get(route), 409, "not_revealed")
    ok(server.admin.post(f"/competitions/{slug}/reveal"))
    visitor = browse()
    with ThreadPoolExecutor(20) as crowd:
        downloads = [crowd.submit(visitor.get, link) for _ in range(20)]
        wait_until(lambda: written)
        assert link in visitor.page(f"/competitions/{slug}/revealed")
        monkeypatch.setattr("blindtrial_server.store.bundles._WAIT_SECONDS", 0)
        refused(server.visitor.get(route), 503, "busy")
        monkeypatch.setattr("blindtrial_server.store.bundles._WAIT_SECONDS", 60)
        go_on.set()
    (content,) = {reply.content for own in downloads if (reply := own.result()).is_success}
    assert server.visitor.get(route).content == content and len(written) == 1
    ok(server.admin.patch(f"/competitions/{slug}", json={"title": "Renamed"}))
    assert server.visitor.get(route).content != content
