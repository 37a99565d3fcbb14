import json

import pytest

from blindtrial import Client
from blindtrial._cli.compete.submit import check_submission
from blindtrial_envs.errors import AgentError
from tests.support.hosting import write_files
from tests.support.server import car_competition


@pytest.fixture
def check(server, hosting):
    task = {"episodes": 1, "max_episode_steps": 5, "theta": {"start": "fixed"}}
    slug = server.create(car_competition(task))
    with Client(server.url) as client:
        yield lambda path, **options: check_submission(client, slug, path, **options)


def test_a_check_plays_lanes_and_keeps_the_agents_prints_out_of_its_json(check, tmp_path, capsys):
    write_files(tmp_path, {"a.py": "print('hello')\ndef coast(observation): return 1"})
    check(tmp_path / "a.py", as_json=True)
    report = json.loads(capsys.readouterr().out)
    assert (report["agent"], report["passed"]) == ("coast", True)
    assert [(row["score"], row["output"]) for row in report["lanes"]] == [(-5, "hello\n")] * 2


def test_a_failed_check_shows_the_output_as_text_and_the_traceback(check, tmp_path, capsys):
    write_files(tmp_path, {"a.py": "def bad(observation):\n print('\\x1b[2J')\n return 1 / 0"})
    with pytest.raises(AgentError, match=r"bad failed its check \(error\)"):
        check(tmp_path)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("car, lane 0: failed (error) after 1 step")
    assert lines[1:4] == [
        "  | \\x1b[2J",
        "  ! Traceback (most recent call last):",
        '  !   File "/agent/a.py", line 3, in bad',
    ]
    assert lines[-1] == "  ! ZeroDivisionError: division by zero"
