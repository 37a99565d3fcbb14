import gc

from hypothesis import settings

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Tests import a gigabyte of libraries, which every full collection would walk.
gc.set_threshold(20_000, 20, 20)

# Many tests fork, which is slower once torch is loaded, so the files that load it come late.
LOAD_TORCH = "/test_sb3", "_from_a_kit", "_tool_logs", "/test_ppo_", "/test_templates"
# Files of quick tests come last, so that no worker is left alone with a long one.
QUICK = "tests/environments/", "tests/evaluator/spec/", "tests/evaluator/stats/"


def pytest_collection_modifyitems(items):
    def place(item):
        file = item.nodeid.partition("::")[0]
        return file.startswith(QUICK), any(part in file for part in LOAD_TORCH)

    items.sort(key=place)


def pytest_collection_finish():
    gc.freeze()
