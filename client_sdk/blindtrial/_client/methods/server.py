"""The server as a whole: its organizers, its audit log and its health."""
# mypy: warn-return-any=False

from collections.abc import Iterable

from blindtrial._client.api import Api, route
from blindtrial._client.bodies import names_body
from blindtrial._client.methods import replies


class ServerMethods:
    _api: Api

    def organizers(self) -> list[replies.Organizer]:
        """Organizers and assistants, oldest first. For organizers."""
        return self._api.get_items("/organizers")

    def add_organizer(
        self,
        name: str,
        *,
        series: Iterable[str] | None = None,
        role: str = "organizer",
        login: str | None = None,
    ) -> replies.NewToken:
        """Add an `organizer` or `assistant`, of some series or of all. For the admin.

        Their token is shown only now. `login` is what the server's sign-in provider knows them by.
        """
        limit = None if series is None else names_body(series)
        body = {"name": name, "series": limit, "role": role, "login": login}
        return self._api.post("/organizers", body)

    def remove_organizer(self, name: str) -> replies.Organizer:
        """Remove an organizer, whose token stops working. For the admin."""
        return self._api.call("DELETE", route("organizers", name), repeatable=False)

    def audit(
        self, slug: str | None = None, *, limit: int | None = None
    ) -> list[replies.AuditEntry]:
        """What organizers have done to one competition or to all, newest first. For organizers."""
        return self._api.get_items("/audit", limit, competition=slug)

    def health(self) -> dict[str, str]:
        """`{"status": "ok"}` once the server can serve."""
        return self._api.get("/health")

    def metrics(self) -> str:
        """The server's metrics, in Prometheus's text format. For organizers."""
        return self._api.request("GET", "/metrics", repeatable=True).text
