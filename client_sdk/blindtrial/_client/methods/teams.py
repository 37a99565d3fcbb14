"""Enrolling and managing teams. All but `join` are for staff."""
# mypy: warn-return-any=False

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from blindtrial._client.api import route
from blindtrial._client.bodies import FilePath, names_body, roster_body, time_body
from blindtrial._client.methods import replies
from blindtrial._client.methods.people import PeopleMethods
from blindtrial_envs.errors import InputError


class TeamMethods(PeopleMethods):
    def teams(self, slug: str) -> list[replies.Team]:
        """Each team with its students, quotas and extensions. For staff."""
        return self._api.get_items(route("competitions", slug, "teams"))

    def create_team(self, slug: str, name: str) -> replies.NewToken:
        """Like `add_team`, but also returns the name as the server stored it. For organizers."""
        return self._api.post(route("competitions", slug, "teams"), {"name": name})

    def import_roster(
        self,
        slug: str,
        roster: FilePath | Iterable[Mapping[str, Any]],
        *,
        out: FilePath | None = None,
        reset_missing: bool = False,
        solo: bool = False,
        also: Iterable[str] = (),
    ) -> replies.Enrolment:
        """Enrol a class, all or none, and add its teams. It is safe to repeat. For organizers.

        `roster` is a table's file, or rows such as `{"student_id": "007", "team": "Owls"}`.
        In the reply only new teams and people have a `token`, which the server cannot show again,
        so name a CSV file `out`: it gains a row with each student's own token. `missing_people`
        lists those whose current token it lacks, and `missing_tokens` their teams, unless
        `reset_missing` gives them new ones. `solo` gives those with no team one of their own.
        `also` names closed assignments of the series in which these teams should count too.
        """
        from blindtrial._client.token_file import token_file

        body = roster_body(roster) | {"solo": solo, "also": names_body(also)}
        if out is None:
            if reset_missing:
                raise InputError("reset_missing needs `out`, the file of the tokens that you have.")
            return self._enrol(slug, body)
        with token_file(Path(out)) as tokens:
            enrolment = self._enrol(slug, body)
            try:
                missing = tokens.add(enrolment["people"])
                for person in missing if reset_missing else ():
                    tokens.add([{**person, **self.reset_person_token(slug, person["student_id"])}])
            finally:
                tokens.save()
        if not reset_missing:
            enrolment["missing_people"] = [person["student_id"] for person in missing]
            enrolment["missing_tokens"] = list(dict.fromkeys(person["team"] for person in missing))
        return enrolment

    def reset_token(self, slug: str, team: str) -> replies.TeamTokens:
        """Give a team and its people new tokens. The old ones stop at once. For organizers."""
        return self._change_team(slug, team, "token")

    def rename_team(self, slug: str, team: str, name: str) -> replies.ChangedTeam:
        """Rename a team, except where a receipt or bundle may name it. For organizers."""
        return self._api.post(route("competitions", slug, "teams", team, "rename"), {"name": name})

    def remove_team(self, slug: str, team: str) -> replies.ChangedTeam:
        """End a team's access to its series. Its entries stay on their boards. For organizers."""
        path = route("competitions", slug, "teams", team)
        return self._api.call("DELETE", path, repeatable=False)

    def extend(
        self, slug: str, team: str, closes: datetime | str | None, *, stage: str = "test"
    ) -> replies.Team:
        """Give one team a later close of a stage; None withdraws it. For staff."""
        body = {"stage": stage, "closes": time_body(closes)}
        return self._change_team(slug, team, "extension", body)

    def disqualify(self, slug: str, team: str, *, reason: str | None = None) -> replies.Team:
        """Take a team off the boards, end its open runs and admit no more. For organizers."""
        return self._change_team(slug, team, "disqualify", {"reason": reason})

    def restore(self, slug: str, team: str) -> replies.Team:
        """Undo a disqualification. For organizers."""
        return self._change_team(slug, team, "restore")

    def invite(self, slug: str, *, max_teams: int | None = None) -> replies.NewInvite:
        """Make a code, shown only now, with which teams add themselves. For organizers."""
        return self._api.post(route("competitions", slug, "invites"), {"max_teams": max_teams})

    def invites(self, slug: str) -> list[replies.Invite]:
        """The invites, oldest first and without their codes. For organizers."""
        return self._api.get_items(route("competitions", slug, "invites"))

    def revoke_invite(self, slug: str, invite_id: int) -> replies.Invite:
        """Let nobody else join with an invite's code. For organizers."""
        path = route("competitions", slug, "invites", invite_id, "revoke")
        return self._api.post(path, repeatable=True)

    def join(self, slug: str, name: str, code: str) -> replies.NewToken:
        """Add your own team with an invite's code, and get its token. This needs no token."""
        return self._api.post(route("competitions", slug, "join"), {"name": name, "code": code})

    def _enrol(self, slug: str, body: Mapping[str, Any]) -> replies.Enrolment:
        reply = self._api.post(route("competitions", slug, "roster"), body)
        new_teams = sum(team["token"] is not None for team in reply["teams"])
        counts = {"students": len(body["students"]), "new_teams": new_teams}
        return reply | counts | {"missing_tokens": [], "missing_people": []}

    def _change_team(self, slug: str, team: str, action: str, body: Any = None) -> Any:
        path = route("competitions", slug, "teams", team, action)
        return self._api.post(path, body, repeatable=True)
