"""What the studies share: their options, their sizes, and playing with a journal."""

import argparse
import os
import sys
import time
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import blindtrial

Competition = dict[str, Any]

# For each size but the full one: the most lanes, and the most episodes in a probe.
_MOST = {"quick": (6, 10), "tiny": (2, 1)}
_TINY_EPISODE_STEPS = 20


@dataclass(frozen=True)
class Study:
    size: str
    parts: Sequence[str]
    workers: int
    out: Path

    def lanes(self, full: int) -> int:
        return full if self.size == "full" else min(full, _MOST[self.size][0])

    def shrink(self, task: dict[str, Any], **divisors: int) -> dict[str, Any]:
        """The task at this size. `divisors` say by how much each size cuts its budget."""
        if self.size == "full":
            return task
        divisor, unit = divisors[self.size], "seconds" if "seconds" in task else "episodes"
        small = task | {unit: max(1, task[unit] // divisor)}
        if probes := task.get("probes"):
            episodes = min(probes["episodes"], _MOST[self.size][1])
            small["probes"] = {"every": max(1, probes["every"] // divisor), "episodes": episodes}
        if self.size == "tiny":
            small["max_episode_steps"] = _TINY_EPISODE_STEPS
        return small

    def evaluate(self, competition: Competition, agent: Any, **options: Any) -> blindtrial.Result:
        # At the small sizes, starting workers would take longer than playing.
        workers = self.workers if self.size == "full" else 1
        journal = self.out / "journal"
        return blindtrial.evaluate(competition, agent, workers=workers, journal=journal, **options)


def run(
    package: str, description: str, parts: Sequence[str], study: Callable[[Study], Iterable[str]]
) -> None:
    """Parse the command line, and write the sections that `study` yields to `results.md`."""
    parser = argparse.ArgumentParser(prog=f"python -m {package}", description=description)
    parser.add_argument("--only", choices=parts, help="run one part")
    parser.add_argument("--size", choices=("full", *_MOST), default="full")
    parser.add_argument(
        "--quick", dest="size", action="store_const", const="quick", help="short for --size quick"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="default: all cores")
    parser.add_argument("--out", type=Path, help="default: studies/out/STUDY-SIZE")
    given = parser.parse_args()
    out = given.out or Path(__file__).parent / "out" / f"{package.split('.')[-1]}-{given.size}"
    chosen = Study(given.size, [given.only] if given.only else parts, given.workers, out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with announced("The whole study"):
            text = "\n\n".join(study(chosen))
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command goes on from here.")
    except (blindtrial.BlindtrialError, OSError) as error:
        sys.exit(str(error))
    if given.size != "full":
        text = f"At the {given.size} size, which only shows that the study runs.\n\n{text}"
    results = out / (f"results-{given.only}.md" if given.only else "results.md")
    results.write_text(text + "\n", encoding="utf-8")
    print(text)
    print(f"This is in {results}, beside the figures.", file=sys.stderr)


@contextmanager
def announced(what: str) -> Iterator[None]:
    """Say how long a piece of work took, its workers' CPU time included."""
    started, used = time.monotonic(), sum(os.times()[:4])
    yield
    wall, cpu = time.monotonic() - started, sum(os.times()[:4]) - used
    print(f"{what}: {wall:,.0f} s, {cpu:,.0f} s of CPU", file=sys.stderr, flush=True)


def read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def number(value: float, decimals: int = 1) -> str:
    return f"{value:,.{decimals}f}".replace("-", "−")
