import copy
import json
import pickle

import nbformat
from nbclient import NotebookClient

import blindtrial
from tests.support.server import car_competition
from tests.support.shared import ROOT

TEAM = "<b>$x$</b> & co"


def test_the_notebook_goes_from_joining_to_the_board(server, tmp_path, monkeypatch):
    slug = server.create(car_competition())
    with blindtrial.Client(server.url, server.admin_token) as organizer:
        code = organizer.invite(slug)["code"]
    given = {"BLINDTRIAL_URL": server.url, "BLINDTRIAL_COMPETITION": slug, "INVITE_CODE": code}
    for name, value in (given | {"TEAM": TEAM, "IPYTHONDIR": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    notebook = nbformat.read(ROOT / "examples/first_steps.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    local, ranking, remote, board = (own.data["text/html"] for own in outputs if "data" in own)
    assert "over 3 lanes" in local and "over 6 lanes" in remote and "<table>" in remote
    assert ">push</td>" in ranking and ">random</td>" in ranking
    assert ">&lt;b&gt;$x$&lt;/b&gt; &amp; co</td>" in board and "<b>" not in board
    printed = "".join(own.text for own in outputs if "text" in own)
    assert printed.count("push on car ████████████████████ 100%") >= 2
    assert "bt_" not in json.dumps(notebook)


def test_a_ranking_is_still_a_dictionary():
    ranking = blindtrial.compare({"a": [1, 2, 3], "b": [0, 1, 2]})
    assert json.loads(json.dumps(ranking)) == ranking == copy.deepcopy(ranking)
    assert repr(ranking) == repr(dict(ranking)) and b"blindtrial" not in pickle.dumps(ranking)
    del ranking["entries"]
    assert ranking._repr_html_() is None
