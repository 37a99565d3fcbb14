import gc

from hypothesis import settings

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Tests import a gigabyte of libraries, which every full collection would walk.
gc.set_threshold(20_000, 20, 20)

# Files of quick tests come last, so that no worker is left alone with a long one.
QUICK = "tests/environments/", "tests/evaluator/spec/", "tests/evaluator/stats/"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.nodeid.startswith(QUICK))


def pytest_collection_finish():
    gc.freeze()
