"""The engine's lanes, any of which can begin again in place while the others stand still."""

from collections.abc import Sequence

import numpy as np

from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.engine.records import REST, pack_thetas
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.gym.domain import GymDomain
from blindtrial_envs.gym.environments import Orders
from blindtrial_envs.gym.lanes import GymLanes
from blindtrial_envs.gym.recipe import own_part
from blindtrial_envs.parameters import Theta
from blindtrial_envs.spaces import Buffer
from blindtrial_envs.step import Step


class RestartingLanes(Lanes):
    """Each lane has one trial. Its scores mean nothing."""

    def restart(self, lanes: list[int], keys: Sequence[bytes], thetas: Sequence[Theta]) -> Step:
        """Make these lanes new ones, and take their step 0. Only their rows of it count."""
        records = self._lanes
        self._set_thetas(lanes, thetas)
        before = records.copy()
        records["phase"] = REST
        records[lanes] = np.zeros(1, records.dtype)
        records["stream"]["key"][lanes] = np.frombuffer(b"".join(keys), "<u8").reshape(-1, 2)
        self.recount()
        try:
            return self.start()
        finally:
            before[lanes] = records[lanes]
            records[:] = before
            self.recount()

    def forget(self, lanes: Sequence[int]) -> None:
        """Let nothing of these lanes' past reach their next restart."""

    def _set_thetas(self, lanes: list[int], thetas: Sequence[Theta]) -> None:
        self.arrays.thetas[lanes] = pack_thetas(self.domain, [[theta] for theta in thetas])


class RestartingGymLanes(RestartingLanes, GymLanes):
    """Building an environment is slow, so one is kept for as long as its own parameters are."""

    def __init__(
        self, domain: GymDomain, rules: Rules, count: int, theta: Theta, *, drawing: bool
    ) -> None:
        self._thetas = [[theta] for _ in range(count)]
        super().__init__(domain, rules, [bytes(16)] * count, self._thetas, drawing=drawing)
        self._keeps_environments = True
        self._built: dict[int, Theta] = {}

    def forget(self, lanes: Sequence[int]) -> None:
        for lane in lanes:
            self._built.pop(lane, None)

    def _set_thetas(self, lanes: list[int], thetas: Sequence[Theta]) -> None:
        self.forget([lane for lane in lanes if self._faults.pop(lane, None) is not None])
        for lane, theta in zip(lanes, thetas, strict=True):
            self._thetas[lane] = [theta]
        self._read_thetas(self._thetas)

    def _orders(self, actions: Buffer) -> Orders:
        orders, changed = super()._orders(actions), {}
        for lane, theta in orders.thetas.items():
            own = {**own_part(theta), "start": theta.get("start", "")}
            if self._built.get(lane) != own:
                self._built[lane], changed[lane] = own, theta
        return orders._replace(thetas=changed)
