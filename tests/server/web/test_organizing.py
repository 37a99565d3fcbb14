import re

import pytest

from tests.support.pages import text_of
from tests.support.server import ok

FILE = '''slug = "two-tasks"
methodology = "secret"
description = """
[test]
lanes = 3
"""

[[tasks]]
name = "first"
domain = "mountain-car"
episodes = 1
[tasks.theta]
force = 0.001

[[tasks]]  # the second
name = "second"
domain = "mountain-car"
episodes = 2
[tasks.theta]
force = { uniform = [0.001, 0.002] }

[test]
lanes = 4
'''


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [
        ("episodes = 2", 'episodes = "2"', 18),
        ("[0.001, 0.002]", "[0.002]", 20),
        ("lanes = 4", "lanes = 0", 23),
        ('name = "second"', "", 15),
        ("episodes = 1", "episodes = ", 11),
        ('"secret"', '"<b>"', 2),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_fault_is_shown_on_its_line(server, browse, right, wrong, line, newline):
    text = FILE.replace(right, wrong).replace("\n", newline)
    page = browse(server.admin_token).submit("/create", text=text).text
    assert re.findall(r'<li value="(\d+)" class="wrong"', page) == [str(line)]
    assert "<b>" not in page


def test_a_table_of_thetas_comes_from_an_upload_and_never_from_the_server(server, browse, tmp_path):
    table = tmp_path / "thetas.csv"
    table.write_text("force\n" + "".join(f"0.00{i}\n" for i in range(1, 6)))
    text = (
        'slug = "tabled"\nmethodology = "secret"\npractice.thetas = 1\nvalidation.lanes = 2\n'
        'test.lanes = 2\n[[tasks]]\nname = "car"\ndomain = "mountain-car"\nepisodes = 1\n'
        f'table = "{table}"'
    )
    admin = browse(server.admin_token)
    assert "choose the file thetas.csv too" in admin.submit("/create", text=text).text
    files = {"file": ("a.toml", f"\ufeff{text}"), "tables": (table.name, table.read_bytes())}
    assert admin.submit("/create", files=files).status_code == 303
    assert len(ok(server.admin.get("/competitions/tabled"))["whole_file"]["tasks"][0]["table"]) == 5
    assert "There already is a competition" in admin.submit("/create", files=files).text


@pytest.mark.parametrize(
    ("path", "fields", "cause"),
    [
        ("roster", {"files": {"file": ("a.csv", b"id,team\n1,\xe9")}}, "not UTF-8"),
        ("roster", {"files": {"file": ("a.csv", b"id,colour\n1,red")}}, "team"),
        ("roster", {}, "Choose the roster"),
        ("teams", {"name": " "}, "visible text"),
        ("invites", {"max_teams": "many"}, "max_teams"),
        ("confirm", {"action": "reveal"}, "sealed"),
        ("confirm", {"action": "clos"}, "did you mean 'close'"),
        ("confirm", {"action": "restore", "target": "nobody"}, "nobody"),
        ("confirm", {"action": "extend", "target": "owls", "closes": "soon"}, "expected a date"),
        ("confirm", {"action": "refund", "target": "abc"}, "no run"),
    ],
)
def test_a_wrong_form_gets_a_page_that_says_why(server, browse, path, fields, cause):
    slug = server.create()
    server.team(slug, "owls")
    response = browse(server.admin_token).submit(f"/competitions/{slug}/organize/{path}", **fields)
    assert 400 <= response.status_code < 500 and cause in text_of(response.text)


def test_an_invite_is_made_used_and_revoked(server, browse):
    slug, admin = server.create(), browse(server.admin_token)
    root = f"/competitions/{slug}"
    code = re.search(r"<code>([\w-]+)<", admin.submit(f"{root}/organize/invites").text)[1]
    assert "Welcome" in browse().post(f"{root}/join", data={"code": code, "name": "a"}).text
    (invite,) = ok(server.admin.get(f"{root}/invites"))["items"]
    admin.submit(f"{root}/organize/confirm", action="revoke", target=invite["id"])
    late = browse().post(f"{root}/join", data={"code": code, "name": "late team"}).text
    assert "has been revoked" in late and 'value="late team"' in late


def test_every_link_of_the_dashboard_works(server, browse, revealed):
    pages = browse(server.admin_token).crawl(f"/competitions/{revealed}/organize")
    assert {address: page.status_code for address, page in pages.items()} == dict.fromkeys(
        pages, 200
    )
    kinds = {page.headers["content-type"].partition(";")[0] for page in pages.values()}
    assert kinds == {"text/html", "text/csv", "application/zip"}
