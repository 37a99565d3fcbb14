"""Following runs, stepping one by hand, and settling those that went wrong."""
# mypy: warn-return-any=False

import json
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blindtrial._client.api import Api, route
from blindtrial._client.bodies import FilePath, time_body
from blindtrial._client.methods import replies
from blindtrial._client.saved_files import default_file
from blindtrial_envs.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from blindtrial_eval.play.result import Result


class RunMethods:
    _api: Api

    def runs(
        self,
        slug: str,
        *,
        stage: str | None = None,
        status: str | None = None,
        team: str | None = None,
        limit: int | None = None,
    ) -> list[replies.RunSummary]:
        """Runs, newest first: your team's, or for an organizer everyone's.

        `status` is open, running, finished or failed.
        """
        path = route("competitions", slug, "runs")
        return self._api.get_items(path, limit, stage=stage, status=status, team=team)

    def run_status(self, run_id: str) -> replies.Run:
        """A run's status, progress and scores, for its team and for organizers."""
        return self._api.get(route("runs", run_id))

    def result(self, run_id: str, *, name: str | None = None) -> "Result":
        """The result of a run that has ended, as `run` returns it. `name` replaces the team's."""
        from blindtrial._client.results import fetch_result

        run = self.run_status(run_id)
        return fetch_result(self._api, run, name or run["team"])

    def abandon(self, run_id: str) -> replies.Run:
        """End your open run now. Its unfinished lanes fail, and once begun it stays charged."""
        return self._api.post(route("runs", run_id, "abandon"), repeatable=True)

    def receipt(self, run_id: str) -> dict[str, Any]:
        """The server's signed record of a test run that has ended."""
        return self._api.get(route("runs", run_id, "receipt"))

    def save_receipt(
        self, slug: str, out: FilePath | None = None, *, run_id: str | None = None
    ) -> replies.SavedReceipt:
        """Save a receipt for `blindtrial verify`: by default that of your team's test run.

        `out` is by default SLUG-receipt-RUN.json, so that a later run never replaces it.
        """
        run_id = run_id or self._counted_test_run(slug)
        receipt = self.receipt(run_id)
        path = Path(out or default_file(f"{receipt['competition']}-receipt-{run_id[:8]}.json"))
        path.write_text(json.dumps(receipt, indent=2) + "\n", encoding="utf-8")
        return {"run": run_id, "file": str(path)}

    def start_run(
        self,
        slug: str,
        stage: str = "practice",
        *,
        lanes: int | None = None,
        seed: int = 0,
        tasks: Iterable[str] | None = None,
    ) -> replies.Run:
        """Open a run to `step` by hand, or return your open run of a scored stage.

        `lanes`, `seed` and `tasks` are for practice only.
        """
        body: dict[str, Any] = {"stage": stage, "lanes": lanes, "seed": seed}
        body["tasks"] = None if tasks is None else list(tasks)
        return self._api.post(route("competitions", slug, "runs"), body, repeatable=True)

    def step(
        self,
        run_id: str,
        task: str,
        seq: int,
        actions: "ArrayLike | None" = None,
        *,
        forfeits: Iterable[int] = (),
    ) -> dict[str, Any]:
        """Play step `seq` of a task, with one action for each lane, giving up the `forfeits`.

        Step 0 takes no actions, and charges a scored run. Prefer `run`: it is faster, and it sends
        again the steps that a server loses in a crash, which is left to you here.
        """
        import numpy as np

        body = {"seq": seq, "actions": np.asarray(actions).tolist()}
        body["forfeits"] = [int(lane) for lane in forfeits]
        return self._api.post(route("runs", run_id, "tasks", task, "steps"), body, repeatable=True)

    def refund(self, run_id: str, *, reason: str | None = None) -> replies.Run:
        """Give a scored run back to its team, ending it if it is open. For organizers."""
        return self._api.post(route("runs", run_id, "refund"), {"reason": reason}, repeatable=True)

    def faults(self, slug: str) -> list[replies.Fault]:
        """The failures that may not be an agent's and await a ruling. For organizers."""
        return self._api.get_items(route("competitions", slug, "faults"))

    def rule_on_fault(
        self,
        run_id: str,
        ruling: str,
        *,
        closes: datetime | str | None = None,
        reason: str | None = None,
    ) -> replies.Run:
        """Settle a run's fault: play it "again", "void" its lanes, or "count" them as failed.

        A team has until `closes` to play a remote test run again, by default three days.
        For organizers.
        """
        body = {"ruling": ruling, "closes": time_body(closes), "reason": reason}
        return self._api.post(route("runs", run_id, "ruling"), body, repeatable=True)

    def _counted_test_run(self, slug: str) -> str:
        if not self._api.get(route("competitions", slug))["team"]:
            raise InputError("A receipt is a team's; use the team's token.")
        for run in self.runs(slug, stage="test"):
            if run["charged"] and run["ended_at"]:
                return run["id"]
        raise InputError(f"Your team has no test run in {slug} that has ended and counts.")
