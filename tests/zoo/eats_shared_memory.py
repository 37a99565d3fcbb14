import mmap
import time


def agent(observation):
    with mmap.mmap(-1, 300 * 2**20) as shared:
        for _ in range(300):
            shared.write(bytes(2**20))
        time.sleep(20)
    raise RuntimeError("nobody stopped me")
