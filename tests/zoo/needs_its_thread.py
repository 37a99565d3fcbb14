from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(1)
pool.submit(int).result()


def agent(observation):
    return pool.submit(int, 1).result(timeout=20)
