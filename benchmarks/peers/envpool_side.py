"""Times EnvPool, in the peers' environment: a line of settings in, steps a second out."""

import json
import sys
import time

import envpool
import numpy as np


def steps_a_second(seconds, task, lanes, batch, threads, pinned, api):
    """A `batch` of fewer than all lanes is EnvPool's asynchronous mode."""
    pool = envpool.make(
        task,
        env_type=api,
        num_envs=lanes,
        batch_size=batch,
        num_threads=threads,
        thread_affinity_offset=0 if pinned else -1,
    )
    pool.async_reset()
    steps, began = 0, time.perf_counter()
    while (took := time.perf_counter() - began) < seconds:
        if api == "dm":
            seen = pool.recv().observation
            observations, ids = seen.obs, seen.env_id
        else:
            observations, *_, info = pool.recv()
            ids = info["env_id"]
        pool.send(np.where(observations[:, -1] >= 0, 2, 0), ids)
        steps += batch
    return steps / took


if __name__ == "__main__":
    for line in sys.stdin:
        print(steps_a_second(**json.loads(line)), flush=True)
