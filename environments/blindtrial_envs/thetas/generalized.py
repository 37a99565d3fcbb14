"""A generalized environment G, or a distribution H over them, for one domain."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from blindtrial_envs.distortions import covering_space
from blindtrial_envs.domain import Domain
from blindtrial_envs.errors import SpecError, suggest
from blindtrial_envs.parameters import COMMON_NAMES, FOR_PROBES, Parameter, Theta, in_probes
from blindtrial_envs.spaces import Space, observation_layout
from blindtrial_envs.thetas.distributions import Constant, Dice, Distribution, Support
from blindtrial_envs.thetas.notation import Reader, is_distribution

# For each parameter, a distribution for each of its dimensions, or one that serves them all.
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
        defaults, gs = _defaults(domain, reader), []
        for i, row in enumerate(rows):
            for name, value in row.items():
                if any(isinstance(x, Mapping) for x in (value if type(value) is list else [value])):
                    reader.at(i).at(name).refuse("a table holds values, not distributions")
            try:
                gs.append(defaults | _read_g(domain, row, reader.at(i), FOR_PROBES))
            except SpecError as error:
                where = f"(row {i + 1} below the header)"
                raise SpecError({k: f"{x} {where}" for k, x in error.problems.items()}) from None
        return cls(domain, gs, reader.weights(None, len(gs)))

    def with_probes(self, written: Mapping[str, Any], reader: Reader) -> "Generalized":
        """Add `[tasks.probes.theta]` to each G."""
        own = {FOR_PROBES + n: x for n, x in _read_g(self.domain, written, reader).items()}
        for name in own.keys() & self.for_probes:
            reader.at(name.removeprefix(FOR_PROBES)).refuse(f"the table has a column {name} too")
        return Generalized(self.domain, [g | own for g in self.gs], self._weights)

    @cached_property
    def for_probes(self) -> set[str]:
        """The names under which thetas hold values for their probes."""
        return {name for g in self.gs for name in g if name.startswith(FOR_PROBES)}

    @cached_property
    def played(self) -> "Generalized":
        """The Gs of training and then those of probes, to be covered and tried alike."""
        if not self.for_probes:
            return self
        training = [{n: x for n, x in g.items() if n not in self.for_probes} for g in self.gs]
        gs = [*training, *map(in_probes, self.gs)]
        return Generalized(self.domain, gs, [*self._weights] * 2)

    def of(self, domain: Domain) -> "Generalized":
        """The same Gs, for a domain that has the same parameters."""
        return Generalized(domain, self.gs, self._weights)

    def draw(self, key: bytes, trials: int, row: int | None = None) -> list[Theta]:
        """Draw a lane's G, unless `row` names it, and from that a theta for each trial."""
        if len(self.gs) == 1:
            row = 0
        elif row is None:
            dice = Dice(key, None)
            weights = [w.draw(dice, f"weights/{i}") for i, w in enumerate(self._weights)]
            row = dice.pick("choice", weights)
        return [self._draw_theta(self.gs[row], Dice(key, trial)) for trial in range(trials)]

    def _draw_theta(self, g: G, dice: Dice) -> Theta:
        theta: dict[str, Any] = {}
        for name, given in g.items():
            parameter = self.domain.all_parameters[name.removeprefix(FOR_PROBES)]
            count = parameter.dimensions or 1
            if len(given) == 1 and isinstance(given[0], Constant):
                values = [parameter.cast(given[0].value)] * count
            else:
                drawn = (given[i % len(given)].draw(dice, f"{name}[{i}]") for i in range(count))
                values = [parameter.cast(value) for value in drawn]
            theta[name] = values[0] if parameter.dimensions is None else values
        return theta

    def observation_space(self) -> Space:
        """A space that covers every theta. It reveals the ranges of the distortions."""
        space = self.domain.observation_space
        if self.domain.grows_with:
            name, space_for = self.domain.grows_with
            space = space_for(max(g[name][0].support.high for g in self.played.gs))
        return covering_space(observation_layout(space), self._ranges)

    @cached_property
    def _ranges(self) -> dict[str, list[tuple[float, float]]]:
        ranges = {}
        for name, parameter in self.domain.all_parameters.items():
            if parameter.dimensions and name in COMMON_NAMES:
                # Most rows of a table share the default's list.
                lists = {id(g[name]): g[name] for g in self.played.gs}.values()
                supports = [[d.support for d in given] for given in lists]
                distinct = max(map(len, supports))
                ranges[name] = [
                    (
                        min(each[i % len(each)].low for each in supports),
                        max(each[i % len(each)].high for each in supports),
                    )
                    for i in range(distinct)
                ] * (parameter.dimensions // distinct)
        return ranges


def with_dotted_names(domain: Domain, written: Mapping[str, Any], reader: Reader) -> dict[str, Any]:
    """TOML reads an unquoted `config.lanes` as a table within a table. Join their keys again."""
    known, joined = domain.all_parameters, {}

    def join(name: str, value: Any) -> None:
        nests = isinstance(value, Mapping) and any(x.startswith(f"{name}.") for x in known)
        if nests and not (name in known and is_distribution(value)):
            for key, inner in value.items():
                join(f"{name}.{key}", inner)
        elif name in joined:
            reader.at(name).refuse("is given twice")
        elif name == "choice" and isinstance(value, list):
            joined[name] = [
                with_dotted_names(domain, g, reader.at(name).at(i)) if isinstance(g, Mapping) else g
                for i, g in enumerate(value)
            ]
        else:
            joined[name] = value

    for name, value in written.items():
        join(name, value)
    return joined


def _defaults(domain: Domain, reader: Reader) -> G:
    return _read_g(domain, domain.defaults, reader)


def _read_g(domain: Domain, written: Any, reader: Reader, prefix: str = "") -> G:
    """A name may begin with `prefix`."""
    if not isinstance(written, Mapping):
        reader.refuse("expected a table of parameters")
    known, g = domain.all_parameters, {}
    for key, value in written.items():
        name = key.removeprefix(prefix)
        if name not in known and name in COMMON_NAMES:
            reader.at(key).refuse(_without_reals(domain))
        if name not in known:
            hint = suggest(name, [other for other in known if known[other].listed])
            reader.at(key).refuse(f"{domain.name} has no such parameter; {hint}")
        g[key] = _read_parameter(known[name], value, reader.at(key))
    return g


def _without_reals(domain: Domain) -> str:
    seen = "labels" if domain.observation_layout.labels else domain.observation_layout.describe()
    return f"distorts only floating-point numbers, but {domain.name} observes {seen}"


def _read_parameter(parameter: Parameter, written: Any, reader: Reader) -> list[Distribution]:
    count = parameter.dimensions
    if parameter.takes_lists:
        return [_read_value(parameter, written, replace(reader, lists=True))]
    if not isinstance(written, list):
        return [_read_value(parameter, written, reader)]
    if count is None:
        reader.refuse("takes one value, not a list; to draw one, write { uniform = [low, high] }")
    if len(written) != count:
        reader.refuse(f"a list needs {count} items, one for each dimension, not {len(written)}")
    return [_read_value(parameter, item, reader.at(i)) for i, item in enumerate(written)]


def _read_value(parameter: Parameter, written: Any, reader: Reader) -> Distribution:
    distribution = reader.distribution(written)
    if type(written) is bool and type(parameter.default) is float:
        reader.refuse(f"{parameter.name} must be {parameter.allowed}, not {str(written).lower()}")
    if fault := _objection(parameter, distribution.support):
        if not isinstance(written, Mapping):
            reader.refuse(fault)
        if "normal" in written and "truncate" not in written and parameter.continuous:
            fault += "; give the normal truncate = [low, high]"
        reader.refuse(f"can draw an invalid theta: {fault}")
    return distribution


def _objection(parameter: Parameter, support: Support) -> str | None:
    if support.continuous and not parameter.continuous:
        ways = "integer or choice" if type(parameter.default) is int else "choice or bernoulli"
        return f"{parameter.name} must be {parameter.allowed}; draw it with {ways}"
    return next(filter(None, map(parameter.objection, support.values)), None)
