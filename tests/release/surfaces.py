"""Each public surface of this checkout, as the facts that its pin should hold."""

import ast
import enum
import importlib
import inspect
import pkgutil
import tempfile
from pathlib import Path
from typing import get_args

import gymnasium
from typer.main import get_command

import blindtrial
import blindtrial_server
from blindtrial import _cli
from blindtrial_envs.registry import domain_names, find_domain
from blindtrial_eval.baselines import REFERENCE
from blindtrial_eval.hosted.submission.manifest import Manifest
from blindtrial_eval.spec.competition import Competition
from blindtrial_server import cli as server_cli
from blindtrial_server.settings import Settings
from tests.release.schemas import model_facts, openapi_facts
from tests.support.server import serving

# Users are handed these, and never build one.
_GIVEN = {"Result", "Step", "Task"}
# The built-in domains use more of these than docs/own-environments.md offers to others.
_UNPROMISED = {"Domain": {"clock", "grows_with", "load"}}


def python():
    inner = (info.name for info in pkgutil.iter_modules(blindtrial.__path__))
    for path in ("blindtrial", *(f"blindtrial.{name}" for name in inner if name[0] != "_")):
        module = importlib.import_module(path)
        yield f"{path} | exists"
        for name in module.__all__:
            yield from _name_facts(f"{path}.{name}", getattr(module, name))
    for name, place in REFERENCE.items():
        yield f"the agent {name} | is {place.partition(':')[2]}"
    for name in gymnasium.registry:
        if name.startswith("Blindtrial"):
            yield f"the Gymnasium id {name} | exists"


def _name_facts(path, thing):
    yield f"{path} | exists"
    if not inspect.isclass(thing):
        yield from _call_facts(path, thing) if callable(thing) else ()
    elif issubclass(thing, BaseException):
        yield from (f"{path} | is a {base.__name__}" for base in thing.__mro__[1:-1])
        yield from (f"{path} | has {name}" for name in vars(thing("")))
        if hasattr(thing, "code"):
            yield f"{path} | has the code {thing('').code}"
    elif thing.__name__ in _GIVEN:
        names = {*dir(thing), *inspect.signature(thing).parameters}
        yield from (f"{path} | has {name}" for name in names if name[0] != "_")
    else:
        yield from _call_facts(path, thing, _UNPROMISED.get(thing.__name__, ()))
        if thing is blindtrial.Client:
            for name, method in inspect.getmembers(thing, inspect.isfunction):
                if name[0] != "_" or name == "__enter__":
                    yield from _name_facts(f"{path}.{name}", method)


def _call_facts(path, function, hidden=()):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, own in enumerate(p for p in parameters if p.name not in hidden):
        stars = {own.VAR_POSITIONAL: "*", own.VAR_KEYWORD: "**"}.get(own.kind, "")
        yield f"{path} | takes {stars}{own.name}"
        if own.kind in (own.POSITIONAL_ONLY, own.POSITIONAL_OR_KEYWORD):
            yield f"{path} | takes {own.name} at position {position}"
        if own.default is not own.empty:
            yield f"{path} | takes {own.name}={own.default!r} by default"
        elif not stars:
            yield f"{path} | needs {own.name}"


def commands():
    yield from _command_facts("blindtrial", get_command(_cli.app))
    yield from _command_facts("blindtrial-server", get_command(server_cli.app))
    yield from (f"BLINDTRIAL_{name.upper()} | is a setting" for name in Settings.model_fields)


def _command_facts(path, command):
    yield f"{path} | exists"
    arguments = [own for own in command.params if own.param_type_name == "argument"]
    for own in command.params:
        for name in [f"argument {arguments.index(own)}"] if own in arguments else own.opts:
            yield from (f"{path} | takes {name}: {kind}" for kind in _kinds(own))
            if own.required:
                yield f"{path} | needs {name}"
            elif own.default is not None and own.default is not False:
                yield f"{path} | takes {name} {own.default} by default"
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        yield from _command_facts(f"{path} {name}", command.get_command(None, name))


def _kinds(parameter):
    kind = parameter.type_descriptor.annotation
    if isinstance(kind, enum.EnumType):
        return [choice.value for choice in kind]
    return [kind.__name__ + "".join(f" of {item.__name__}" for item in get_args(kind))]


def routes():
    with tempfile.TemporaryDirectory() as home, serving(Path(home), workers=0) as host:
        yield from openapi_facts(host.visitor.get(f"{host.url}/openapi.json").json())
        for line in host.admin.get("/metrics").text.splitlines():
            if line.startswith("# TYPE blindtrial_") and "_created " not in line:
                yield "the metric {} | is a {}".format(*line.split()[2:])
    yield from (f"the refusal {code} | exists" for code in _refusal_codes())


def _refusal_codes():
    for file in Path(blindtrial_server.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(ast.Name("refusal"), [_, ast.Constant(code), *_]):
                    if "web" not in file.parts[-3:]:
                        yield code


def files():
    yield from model_facts(Competition)
    yield from model_facts(Manifest)
    for newest in map(find_domain, domain_names()):
        built_in = newest.step.__module__.startswith("blindtrial_envs.")
        for version in range(1, newest.version + 1) if built_in else ():
            domain = find_domain(newest.name, version)
            subject = f"{domain.name} version {domain.version}"
            yield f"{subject} | has max_episode_steps {domain.max_episode_steps} by default"
            for name, parameter in domain.all_parameters.items():
                yield f"{subject} | takes {name} = {parameter.default!r}: {parameter.allowed}"


SURFACES = {surface.__name__: surface for surface in (python, commands, routes, files)}
