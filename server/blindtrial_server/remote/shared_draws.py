"""Every team plays the same scored lanes, so their keys and thetas are drawn once for all."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar, cast

from blindtrial_envs.parameters import Theta
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.task import TaskSpec

T = TypeVar("T")

# The latest are kept, up to this many trials: about 20 MB.
_MOST_TRIALS = 40_000

_kept: OrderedDict[Hashable, tuple[Competition, int, Any]] = OrderedDict()
_drawing = threading.Lock()


class SharedDraw(Draw):
    """What it gives is shared: do not change it."""

    def keys(self, task: TaskSpec, lanes: Sequence[int]) -> list[bytes]:
        return self._once("keys", task, lanes, partial(super().keys, task, lanes))

    def thetas(self, task: TaskSpec, lanes: Sequence[int]) -> list[list[Theta]]:
        return self._once("thetas", task, lanes, partial(super().thetas, task, lanes))

    def _once(self, what: str, task: TaskSpec, lanes: Sequence[int], draw: Callable[[], T]) -> T:
        trials = len(lanes) * (task.trials_per_lane or 1)
        if not self.scored or self.own_lanes or 2 * trials > _MOST_TRIALS:
            return draw()
        # The competition is kept beside its draws, so no other can come to have its id.
        key = what, id(self.competition), self.secret, self.stage, task.name, lanes
        with _drawing:
            if key not in _kept:
                _kept[key] = self.competition, trials, draw()
            _kept.move_to_end(key)
            while sum(own for _, own, _ in _kept.values()) > _MOST_TRIALS:
                _kept.popitem(last=False)
            return cast(T, _kept[key][-1])
