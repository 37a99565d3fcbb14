import builtins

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


def test_a_notebook_gets_progress_bars_as_text(monkeypatch, capsys):
    shell = type("ZMQInteractiveShell", (), {})
    monkeypatch.setattr(builtins, "get_ipython", shell, raising=False)
    with progress_bars(["car", "heli"], None) as show:
        show([0.5, 0])
        show([1, 1])
    full, empty = "█" * 10, "░" * 10
    first = f"car {full}{empty}  50%, heli {empty * 2}   0%"
    assert capsys.readouterr() == ("", f"\r{first}\rcar {full * 2} 100%, heli {full * 2} 100%\n")
