"""Ten times the logs should take about ten times as long to compare, as more runs or longer ones.

Times are CPU seconds, the best of three. Run: python benchmarks/logs.py
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from blindtrial import compare


def write_monitor(folder: Path, scores: np.ndarray) -> None:
    rows = "".join(f"{score:.6f},100,{i / 10}\n" for i, score in enumerate(scores))
    (folder / "monitor.csv").write_text(f'#{{"t_start": 0, "env_id": "Pong-v4"}}\nr,l,t\n{rows}')


def write_events(folder: Path, scores: np.ndarray) -> None:
    with (folder / "events.out.tfevents.0").open("wb") as file:
        writer = RecordWriter(file)
        for step, score in enumerate(scores):
            summary = Summary(value=[Summary.Value(tag="reward", simple_value=score)])
            writer.write(Event(step=step, summary=summary).SerializeToString())


def seconds(write, runs: int, points: int) -> float:
    random, times = np.random.default_rng(0), []
    with TemporaryDirectory() as home:
        agents = [Path(home, name) for name in ("better", "worse")]
        for level, agent in zip((1, 0), agents, strict=True):
            for run in range(runs):
                (agent / str(run)).mkdir(parents=True)
                write(agent / str(run), random.normal(level, 0.1, points))
        for _ in range(3):
            start = time.process_time()
            [pair] = compare(agents)["pairs"]
            times.append(time.process_time() - start)
    assert (pair["a"], pair["wins"]) == ("better", runs**2)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--points", type=int, default=5000)
    options = parser.parse_args()
    runs, points = options.runs, options.points
    print(f"2 agents × {runs} runs × {points:,} points")
    for name, write in ("monitor logs", write_monitor), ("event files", write_events):
        base = seconds(write, runs, points)
        more, longer = seconds(write, 10 * runs, points), seconds(write, runs, 10 * points)
        print(
            f"{name:13} {base:6.3f} s; 10× the runs, {more / base:.1f}× the time; "
            f"10× the points, {longer / base:.1f}×"
        )


if __name__ == "__main__":
    main()
