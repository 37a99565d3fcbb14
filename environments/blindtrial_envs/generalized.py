"""A generalized environment G, or a distribution H over them, for one domain."""

from collections.abc import Mapping, Sequence
from typing import Any

from blindtrial_envs.distortions import covering_space
from blindtrial_envs.distributions import Dice, Distribution, Support
from blindtrial_envs.domain import Domain
from blindtrial_envs.errors import suggest
from blindtrial_envs.notation import Reader
from blindtrial_envs.parameters import Parameter, Theta
from blindtrial_envs.step import Space

# For each parameter, one distribution for each of its dimensions.
G = dict[str, list[Distribution]]


class Generalized:
    """One or more whole Gs. Reading refuses any that could draw an invalid theta."""

    def __init__(self, domain: Domain, gs: Sequence[G], weights: Sequence[Distribution]) -> None:
        self.domain = domain
        self.gs = gs
        self._weights = weights

    @classmethod
    def read(cls, domain: Domain, written: Mapping[str, Any], reader: Reader) -> "Generalized":
        """Read `[tasks.theta]`. Under `meta` it may hold `choice`, a list of whole Gs."""
        shared = {name: x for name, x in written.items() if name not in ("choice", "weights")}
        common = _defaults(domain, reader) | _read_g(domain, shared, reader)
        if "choice" not in written:
            if "weights" in written:
                reader.at("weights").refuse("weights belong with a choice among whole Gs")
            return cls(domain, [common], reader.weights(None, 1))
        among = reader.at("choice")
        if not reader.meta:
            among.refuse('a choice among whole Gs needs methodology = "meta"')
        options = among.options(written["choice"])
        gs = [common | _read_g(domain, g, among.at(i)) for i, g in enumerate(options)]
        return cls(domain, gs, reader.at("weights").weights(written.get("weights"), len(gs)))

    @classmethod
    def read_table(cls, domain: Domain, rows: Sequence[Theta], reader: Reader) -> "Generalized":
        """Read a table of thetas: each row is a G of constants."""
        defaults = _defaults(domain, reader)
        for i, row in enumerate(rows):
            for name, value in row.items():
                if any(isinstance(x, Mapping) for x in (value if type(value) is list else [value])):
                    reader.at(i).at(name).refuse("a table holds values, not distributions")
        gs = [defaults | _read_g(domain, row, reader.at(i)) for i, row in enumerate(rows)]
        return cls(domain, gs, reader.weights(None, len(gs)))

    def draw(self, key: bytes, trials: int, row: int | None = None) -> list[Theta]:
        """Draw a lane's G, unless `row` names it, and from that a theta for each trial."""
        if row is None:
            dice = Dice(key, None)
            weights = [w.draw(dice, f"weights/{i}") for i, w in enumerate(self._weights)]
            row = dice.pick("choice", weights)
        return [self._draw_theta(self.gs[row], Dice(key, trial)) for trial in range(trials)]

    def _draw_theta(self, g: G, dice: Dice) -> Theta:
        theta: dict[str, Any] = {}
        for name, parameter in self.domain.all_parameters.items():
            values = [parameter.cast(d.draw(dice, f"{name}[{i}]")) for i, d in enumerate(g[name])]
            theta[name] = values[0] if parameter.dimensions is None else values
        return theta

    def observation_space(self) -> Space:
        """A space that covers every theta. It reveals the ranges of the distortions."""
        ranges = {
            name: [
                (
                    min(g[name][i].support.low for g in self.gs),
                    max(g[name][i].support.high for g in self.gs),
                )
                for i in range(parameter.dimensions)
            ]
            for name, parameter in self.domain.all_parameters.items()
            if parameter.dimensions
        }
        return covering_space(self.domain.observation_space, ranges)


def _defaults(domain: Domain, reader: Reader) -> G:
    return _read_g(domain, {name: p.default for name, p in domain.all_parameters.items()}, reader)


def _read_g(domain: Domain, written: Any, reader: Reader) -> G:
    if not isinstance(written, Mapping):
        reader.refuse("expected a table of parameters")
    known, g = domain.all_parameters, {}
    for name, value in written.items():
        if name not in known:
            reader.at(name).refuse(f"{domain.name} has no such parameter; {suggest(name, known)}")
        g[name] = _read_parameter(known[name], value, reader.at(name))
    return g


def _read_parameter(parameter: Parameter, written: Any, reader: Reader) -> list[Distribution]:
    count = parameter.dimensions
    if not isinstance(written, list):
        return [_read_value(parameter, written, reader)] * (count or 1)
    if count is None:
        reader.refuse("takes one value, not a list; to draw one, write { uniform = [low, high] }")
    if len(written) != count:
        reader.refuse(f"a list needs {count} items, one for each dimension, not {len(written)}")
    return [_read_value(parameter, item, reader.at(i)) for i, item in enumerate(written)]


def _read_value(parameter: Parameter, written: Any, reader: Reader) -> Distribution:
    distribution = reader.distribution(written)
    if fault := _objection(parameter, distribution.support):
        drawn = isinstance(written, Mapping)
        reader.refuse(f"can draw an invalid theta: {fault}" if drawn else fault)
    return distribution


def _objection(parameter: Parameter, support: Support) -> str | None:
    if support.continuous and not parameter.continuous:
        return f"{parameter.name} must be {parameter.allowed}; draw it with choice or bernoulli"
    for value in support.values:
        if fault := parameter.objection(value):
            unbounded = value in (float("inf"), float("-inf"))
            return f"{fault}; give the normal truncate = [low, high]" if unbounded else fault
    return None
