import builtins
import sys

from typer.testing import CliRunner

from blindtrial._cli import app
from blindtrial._progress import progress_bars


def test_help_lists_each_command_for_its_audience_with_its_whole_summary():
    text = CliRunner().invoke(app, ["--help"]).output
    order = ["For competitors", "fetch", "For organizers", "create", "teams", "For researchers"]
    places = [text.index(word if word[0] == "F" else f"\n  {word} ") for word in order]
    assert places == sorted(places)
    assert "Commands:" not in text
    assert "..." not in text.partition("\n")[2]


def test_a_notebook_without_widgets_gets_progress_as_text(monkeypatch, capsys):
    shell = type("ZMQInteractiveShell", (), {})
    monkeypatch.setattr(builtins, "get_ipython", shell, raising=False)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with progress_bars(["car", "heli"], None) as show:
        show([0.5, 0])
        show([1, 1])
    assert capsys.readouterr() == ("", "\rcar  50%, heli   0%\rcar 100%, heli 100%\n")
