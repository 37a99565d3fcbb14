"""Finds the one agent in a Python file by reading the file, never by running it."""

import ast
import warnings
from collections.abc import Mapping

from blindtrial_envs.errors import InputError

# Parsing takes some hundred times a file's size in memory.
MAX_SOURCE_BYTES = 2**20

Definition = ast.ClassDef | ast.FunctionDef
_NO, _UNLIKELY, _POSSIBLE, _CERTAIN = range(4)


def guess_agent(file: str, source: bytes) -> str:
    """Return `file:Name`. Whatever another candidate uses is that one's helper.

    >>> guess_agent("a.py", b"def sign(x): ...\\ndef push(observation): return sign(observation)")
    'a.py:push'
    >>> guess_agent("a.py", b"model = PPO.load('model.zip')")
    'a.py:model'
    """
    how = f'Name it as {file}:Name, or put agent = "{file}:Name" in an agent.toml.'
    if len(source) > MAX_SOURCE_BYTES:
        raise InputError(f"{file} is too large to search for its agent. {how}")
    statements = _parse(file, source)
    defined = {node.name: node for node in statements if isinstance(node, Definition)}
    ranks: dict[str, int] = {}
    for name, node in defined.items():
        ranks[name] = _rank(node, ranks)
    public = [name for name, rank in ranks.items() if rank and not name.startswith("_")]
    # Something unlikely, such as a function that evaluates the agent, does not make it a helper.
    users = [name for name in public if ranks[name] > _UNLIKELY]
    variables = _variables(statements)
    helpers = _used_by(users, variables | defined)
    found = [name for name in public if name not in helpers] or public
    models = [name for name, value in variables.items() if _loads(value) and name not in helpers]
    if models and not any(ranks[name] == _CERTAIN for name in found):
        found, ranks = models, dict.fromkeys(models, _CERTAIN)
    if not found:
        raise InputError(
            f"{file} defines no agent: a function of one observation, train(env, seed), a loaded "
            f"model, or a class with start and step or with act. Is it made some other way? {how}"
        )
    best = max(ranks[name] for name in found)
    found = [name for name in found if ranks[name] == best]
    if len(found) > 1:
        raise InputError(f"Which of {', '.join(found[:10])} in {file} is the agent? {how}")
    return f"{file}:{found[0]}"


def _parse(file: str, source: bytes) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        raise InputError(f"{file}{line} is not valid Python: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{file} cannot be read as Python: {error!r:.100}.") from None


def _rank(node: Definition, earlier: dict[str, int]) -> int:
    if isinstance(node, ast.FunctionDef):
        arguments = [argument.arg for argument in node.args.posonlyargs + node.args.args]
        if len(arguments) >= 2 and (arguments[0] == "env" or node.name == "train"):
            return _CERTAIN
        # Further arguments may come from `params`.
        if not arguments or node.name == "main":
            return _NO
        return _POSSIBLE if len(arguments) - len(node.args.defaults) <= 1 else _UNLIKELY
    methods = {part.name for part in node.body if isinstance(part, ast.FunctionDef)}
    if "act" in methods or {"start", "step"} <= methods:
        return _CERTAIN
    # A base from another file, such as a reference agent, may have the methods.
    bases = (base.id if isinstance(base, ast.Name) else "" for base in node.bases)
    return max((earlier.get(base, _POSSIBLE) for base in bases), default=_NO)


def _loads(value: ast.AST) -> bool:
    """Whether it is like `PPO.load(...)`, and not like `np.load(...)`."""
    match value:
        case ast.Call(
            func=ast.Attribute(attr="load", value=ast.Name(id=owner) | ast.Attribute(attr=owner))
        ):
            return owner[0].isupper()
    return False


def _variables(statements: list[ast.stmt]) -> dict[str, ast.AST]:
    return {
        target.id: node.value
        for node in statements
        if isinstance(node, ast.Assign)
        for target in node.targets[:1]
        if isinstance(target, ast.Name)
    }


def _used_by(names: list[str], defined: Mapping[str, ast.AST]) -> set[str]:
    """The definitions that these refer to, at any remove."""
    used: set[str] = set()
    waiting = list(names)
    while waiting:
        user = waiting.pop()
        mentioned = {node.id for node in ast.walk(defined[user]) if isinstance(node, ast.Name)}
        new = {name for name in mentioned if name in defined and name != user} - used
        used |= new
        waiting += new
    return used
