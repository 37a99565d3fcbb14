"""Tiny wheels, and the settings that make them the only index."""

import os
import zipfile


def add_wheel(folder, name, version, files=None, requires=()):
    """Its module holds its `VERSION`."""
    stem = f"{name.replace('-', '_')}-{version}"
    needs = "".join(f"Requires-Dist: {line}\n" for line in requires)
    files = {
        f"{name.replace('-', '_')}.py": f"VERSION = {version!r}",
        f"{stem}.dist-info/METADATA": (
            f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        ),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **(files or {}),
    }
    files[f"{stem}.dist-info/RECORD"] = "".join(f"{path},,\n" for path in files)
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


def forget_indexes(monkeypatch, folder):
    """Leave pip and uv with no settings of this machine's, and uv with an empty cache."""
    for variable in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "settings"))
    monkeypatch.setenv("UV_CACHE_DIR", str(folder / "uv"))


def own_wheels(monkeypatch, folder):
    """Return a folder of wheels that is the only index. Its NumPy and Gymnasium are empty."""
    forget_indexes(monkeypatch, folder)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels := folder / "wheels"))
    for name, version in (("numpy", "1.0"), ("numpy", "2.0"), ("gymnasium", "1.0")):
        add_wheel(wheels, name, version)
    return wheels
