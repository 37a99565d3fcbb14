"""Which libraries a submission is played with: the competition's, and any that it may add."""

import json
import os
import shutil
import subprocess
from collections.abc import Collection, Mapping, Sequence
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement
from pydantic import BaseModel

from blindtrial_envs.errors import InputError
from blindtrial_eval.hosted.submission.requirements import REQUIREMENTS, by_name, unmet
from blindtrial_eval.isolation.installer import Budget, resolve
from blindtrial_eval.isolation.runtimes import Runtime, added_packages
from blindtrial_eval.spec.runtime import RuntimeSpec

_MOST_NAMED = 20


class Libraries(BaseModel):
    """Settled at the upload and kept with each run, so that a rerun gets the same versions.

    Without a `runtime`, agents have the operator's Python. It is `unchecked` if only a worker can
    see that. `added` pins the packages that `wanted` needs beyond the runtime's.
    """

    wanted: list[str] = []
    runtime: RuntimeSpec | None = None
    added: list[str] = []
    most_bytes: int = 0
    unchecked: bool = False

    def add_to(self, folder: Path, cache: Path) -> None:
        """Lay the added packages beside the agent's own modules, which take precedence.

        There Python finds them only once the agent is being watched. On the runtime's own path, a
        `.pth` file would run before that.
        """
        if not self.added:
            return
        with added_packages(self.added, Budget(self.most_bytes, cache)) as packages:
            for own in packages.iterdir():
                if (place := folder / own.name).exists():
                    continue
                if own.is_dir():
                    shutil.copytree(own, place, copy_function=_link)
                else:
                    _link(own, place)


def _link(source: str | Path, place: str | Path) -> None:
    same_disk = Path(source).stat().st_dev == Path(place).parent.stat().st_dev
    (os.link if same_disk else shutil.copy)(source, place)


def needs_more(wanted: Sequence[str], runtime: Runtime, *, may_install: bool) -> bool:
    """Whether packages must be added. Raises `InputError` if what is missing cannot be."""
    installed = _installed_in(runtime)
    # Nothing replaces a package of the competition's, though its extras may add others.
    parsed = map(Requirement, wanted)
    fixed = [f"{own.name}{own.specifier}" for own in parsed if own.name in installed]
    require_met(fixed if may_install else wanted, installed)
    return bool(unmet(wanted, installed))


def install_more(
    libraries: Libraries, runtime: Runtime, cache: Path, private: Collection[str] = ()
) -> None:
    """Fill in what is `added`, and install it. The `private` packages are refused."""
    assert libraries.runtime
    base, budget = libraries.runtime, Budget(libraries.most_bytes, cache)
    needed = resolve([*base.requirements, *libraries.wanted], base.pins or (), budget)
    installed = _installed_in(runtime)
    new = {name: pin for pin in needed if (name := pin.partition("==")[0]) not in installed}
    if hidden := sorted(new.keys() & private):
        raise InputError(
            f"{REQUIREMENTS} needs {hidden[0]}, which is part of a hidden environment."
        )
    libraries.added = list(new.values())
    if new:
        with added_packages(libraries.added, budget):
            pass


def require_met(wanted: Sequence[str], installed: Mapping[str, Distribution]) -> None:
    if missing := unmet(wanted, installed):
        more = f"\n  and {len(missing) - _MOST_NAMED} more" * (len(missing) > _MOST_NAMED)
        lines = "".join(f"\n  {own}" for own in missing[:_MOST_NAMED])
        raise InputError(
            f"Hosted agents do not get what {REQUIREMENTS} asks for:{lines}{more}\n"
            "List only what the agent imports, at versions that the competition has."
        )


def _installed_in(runtime: Runtime) -> dict[str, Distribution]:
    return by_name(distributions(path=[str(runtime.site_packages)]))


def installed_for(python: str, hidden: Collection[Path] = ()) -> dict[str, Distribution]:
    """This starts `python`, so it must be the operator's, and never a runtime's."""
    program = f"{python}/bin/python" if Path(python).is_dir() else python
    command = [program, "-E", "-P", "-c", "import json, sys; print(json.dumps(sys.path))"]
    path = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout)
    records = (record for folder in path for record in sorted(Path(folder).glob("*.*-info")))
    return by_name(Distribution.at(own) for own in records if own.resolve() not in hidden)
