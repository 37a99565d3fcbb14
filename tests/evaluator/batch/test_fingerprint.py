import importlib
import sys

import pytest

from blindtrial_eval.batch.fingerprint import fingerprint


@pytest.mark.parametrize(
    "line",
    [
        "from .settings import RATE",
        "try:\n    from my_package.settings import RATE\nexcept ImportError:\n    RATE = 0",
    ],
)
def test_an_edited_setting_counts_as_other_code_however_it_is_imported(line, tmp_path, monkeypatch):
    (package := tmp_path / "my_package").mkdir()
    (package / "settings.py").write_text("RATE = 1")
    (package / "agent.py").write_text(f"{line}\ndef policy(observation):\n    return RATE\n")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        importlib.import_module("my_package.agent")
        before = fingerprint("my_package.agent:policy")
        (package / "settings.py").write_text("RATE = 2")
        assert fingerprint("my_package.agent:policy").digest != before.digest
    finally:
        for name in "my_package", "my_package.agent", "my_package.settings":
            sys.modules.pop(name, None)
