import gc

from hypothesis import settings

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Tests import a gigabyte of libraries, which every full collection would walk.
gc.set_threshold(20_000, 20, 20)


def pytest_collection_finish():
    gc.freeze()
