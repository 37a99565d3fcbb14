"""A connection to a Blindtrial server, for competitors and organizers."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from blindtrial._client.api import PATIENCE_SECONDS, Api, route
from blindtrial._client.competition_files import send_competition
from blindtrial._client.methods.competitions import CompetitionMethods
from blindtrial._client.methods.jobs import JobMethods
from blindtrial._client.methods.runs import RunMethods
from blindtrial._client.methods.server import ServerMethods
from blindtrial._client.methods.submissions import SubmissionMethods
from blindtrial._client.methods.teams import TeamMethods
from blindtrial_envs.errors import InputError
from blindtrial_eval.spec.arguments import check_stage, whole_number

if TYPE_CHECKING:
    from blindtrial_eval.play.result import Result


class Client(
    CompetitionMethods, TeamMethods, RunMethods, SubmissionMethods, JobMethods, ServerMethods
):
    """`url` and `token` default to BLINDTRIAL_URL and BLINDTRIAL_TOKEN.

    There is a method for every route. Replies are plain dicts, and lists hold all their pages.

    A server that goes away is waited for, for up to `patience` seconds at a time. Steps travel
    over a WebSocket unless that is refused or `websocket` is false; the scores are the same.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        websocket: bool = True,
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self._api = Api(url, token, patience)
        self._websocket = websocket

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        """The server's address."""
        return self._api.url

    def close(self) -> None:
        """Close the connections."""
        self._api.close()

    def run(
        self,
        slug: str,
        agent: Any,
        *,
        stage: str = "practice",
        seed: int | None = None,
        params: Mapping[str, Any] | None = None,
        lanes: int | None = None,
        resume: bool = False,
        progress: bool | None = None,
    ) -> "Result":
        """Play an agent, which stays on this machine, through every lane of a stage.

        It takes the same agents, `seed` and `params` as `evaluate`.
        A scored run is rehearsed before it is charged, and checkpointed as it goes: `resume`
        carries on with one whose process died. `lanes` is for practice only.
        """
        from blindtrial._client.runner import Runner
        from blindtrial_eval.hosted.submission.opening import read_agent
        from blindtrial_eval.play.agents import as_agent

        check_stage(stage)
        if stage == "practice" and resume:
            raise InputError("Only a scored run can be resumed; name its stage.")
        if stage != "practice" and lanes is not None:
            raise InputError("Only a practice run chooses its number of lanes.")
        given = read_agent(agent, params, seed)
        with given.opened() as bare:
            found = as_agent(bare.make, given.params, bare.name)
            runner = Runner(self._api, slug, found, given.seed, self._websocket, progress)
            if stage == "practice":
                return runner.practise(None if lanes is None else whole_number("lanes", lanes, 1))
            return runner.compete(stage, resume=resume)

    def competition(self, slug: str) -> dict[str, Any]:
        """What this token may see of a competition: its tasks, deadlines and quotas."""
        return dict(self._api.get(route("competitions", slug)))

    def leaderboard(self, slug: str, stage: str | None = None) -> dict[str, Any]:
        """A stage's ranking; by default the test's once it is unsealed, until then validation's.

        Above 200 entries it has no `pairs`; the method `pairs` gives them.
        """
        from blindtrial_eval.reports.documents import ranking_report
        from blindtrial_eval.reports.notebook import with_tables

        board: dict[str, Any] = self._api.get(
            route("competitions", slug, "leaderboard"), stage=stage
        )
        return with_tables(board, ranking_report)

    def create(self, competition: str | os.PathLike[str] | Mapping[str, Any]) -> dict[str, Any]:
        """Create a competition from its file, or from the same structure. For organizers.

        The files of its runtimes are sent too, and this waits while the server builds them.
        """
        return send_competition(self._api, "POST", "/competitions", competition)

    def add_team(self, slug: str, name: str) -> str:
        """Add a team and return its token. For organizers."""
        return self.create_team(slug, name)["token"]

    def close_competition(self, slug: str) -> dict[str, Any]:
        """Admit no more runs, and unseal the test board once those under way have ended."""
        return dict(self._api.post(route("competitions", slug, "close"), repeatable=True))
