import pytest
from typer.testing import CliRunner

from blindtrial._cli import app
from blindtrial._client.api import Api, DroppedError
from blindtrial_envs.errors import InputError


def test_a_resume_waits_for_a_server_that_is_down_at_its_first_request(server, monkeypatch):
    team, send, dropped = server.team(server.create()), Api.send, []

    def drop_the_first(api, *arguments, **options):
        if not dropped:
            dropped.append(arguments)
            raise DroppedError("Connection reset by peer")
        return send(api, *arguments, **options)

    monkeypatch.setattr(Api, "send", drop_the_first)
    words = ["run", team.slug, "random", "--stage", "test", "--resume"]
    # Only the server can have said which checkpoint to look for.
    with pytest.raises(InputError, match="no checkpoint"):
        CliRunner().invoke(app, words, env=server.env(team.token), catch_exceptions=False)
    assert dropped
