"""Makes a network give each row of a batch exactly what it would give that row alone.

A plain batch does not. A float32 product is summed in an order that depends on the number of rows
and on where each begins in memory, so nearly every continuous action differs in its last bits, and
a discrete one does at a near tie. Trying some inputs proves nothing about the next. So whatever may
be rounded in more than one way is done for one row at a time, and all the rest of a prediction,
which is most of its cost, is done once.

Only a model that has loaded PyTorch leads here.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# These move or compare numbers, or round each once as IEEE 754 prescribes.
_EXACT = frozenset(
    """__bool__ __eq__ __get__ _is_all_true _set_grad_enabled add all argmax as_tensor
    broadcast_tensors cat clamp cpu dim div flatten float gt leaky_relu long mul numpy one_hot
    ones_like relu reshape round size split stack sub tensor view where""".split()  # noqa: SIM905
)
# Stable-Baselines3 uses these only within rows.
_ROUNDED = frozenset("conv2d elu exp linear logsumexp mean sigmoid softmax tanh".split())  # noqa: SIM905


class UnknownOperation(Exception):
    """The network does something that is not known to keep rows apart."""


class RowByRow(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        name, keywords = function.__name__, keywords or {}
        if name in _EXACT:
            return function(*arguments, **keywords)
        if name not in _ROUNDED:
            raise UnknownOperation(name)
        batch, *rest = arguments
        if batch.dim() < 2:  # a parameter, which has no rows
            return function(*arguments, **keywords)
        # A new tensor is aligned and laid out in the same way, whichever row it is.
        results = [
            function(row.clone(memory_format=torch.contiguous_format), *rest, **keywords)
            for row in (batch.split(1) if len(batch) > 1 else [batch])
        ]
        return torch.cat(results) if len(results) > 1 else results[0]
