"""Creates a competition from its file, and shows each fault on the line that has it."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import File, Response, UploadFile

from blindtrial_envs.errors import InputError, RefusedError, SpecError
from blindtrial_eval.spec.reading import fill_tables, parse_toml
from blindtrial_eval.spec.theta_table import read_table
from blindtrial_server.usecases.competitions import create_competition
from blindtrial_server.web.forms import Text, text_of
from blindtrial_server.web.page_request import Organizer, go_to, page_router

router = page_router("/create")

_HEADER = re.compile(r"\s*(\[\[?)([\w. \"'-]{1,200})\]\]?\s*(#.*)?$")
_KEY = re.compile(r"([\w. \t\"'-]{1,200})=")
_AROUND_A_KEY = " \t\"'"
_CONTEXT_LINES = 3


@router.get("")
def create_page(request: Organizer) -> Response:
    return request.show("organize/create", text="", lines=[], unplaced=[])


@router.post("")
def create(
    request: Organizer,
    text: Text = "",
    file: UploadFile | None = None,
    tables: Annotated[list[UploadFile] | None, File()] = None,
) -> Response:
    text = text_of(file) if file and file.filename else text
    try:
        structure = parse_toml(text)
        fill_tables(structure, partial(_read_upload, {own.filename: own for own in tables or ()}))
        created = create_competition(request.user, structure)
    except SpecError as error:
        problems = error.problems
    except (InputError, RefusedError) as error:
        problems = {"slug" if error.code == "slug_taken" else "The file": str(error)}
    else:
        return go_to(f"/competitions/{created.slug}/organize")
    faults, lines = locate(text, problems), text.split("\n")
    near = {n + i for n in faults if n for i in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    shown = [(n, line, faults.get(n, [])) for n, line in enumerate(lines, 1) if n in near]
    return request.show("organize/create", 422, text=text, lines=shown, unplaced=faults.get(0, []))


def _read_upload(uploads: Mapping[str | None, UploadFile], named: str) -> list[dict[str, Any]]:
    """A table's name only picks among the uploads: it never opens a file of the server's."""
    name = PureWindowsPath(named).name
    if not name or name not in uploads:
        raise InputError(f"choose the file {name} too, under Tables of thetas")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        uploads[name].file.seek(0)
        path.write_bytes(uploads[name].file.read())
        try:
            return read_table(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None


def locate(text: str, problems: Mapping[str, str]) -> dict[int, list[str]]:
    """Each fault by the line of its key, or else of the nearest table above it; 0 for neither.

    >>> locate('slug = "a"\\n[[tasks]]\\n[[tasks]]\\nname = 1', {"tasks[1].name": "x", "b": "y"})
    {4: ['tasks[1].name: x'], 0: ['b: y']}
    """
    places, found = _places(text), defaultdict(list)
    for place, fault in problems.items():
        ends = [match.start() for match in re.finditer(r"[.\[]|$", place)]
        line = next((places[place[:end]] for end in reversed(ends) if place[:end] in places), 0)
        if place == "TOML":
            stated = re.search(r"at line (\d+)", fault)
            line = int(stated[1]) if stated else text.rstrip().count("\n") + 1
        found[line].append(f"{place}: {fault}")
    return dict(found)


def _places(text: str) -> dict[str, int]:
    """The line of each table and key. tomllib keeps no positions, so this follows the headers."""
    places: dict[str, int] = {}
    items: Counter[str] = Counter()
    table, in_string = "", False

    def dotted(prefix: str, written: str) -> str:
        for word in written.split(".")[:20]:
            prefix += f"[{items[prefix] - 1}]" if items[prefix] else ""
            prefix = f"{prefix}.{word.strip(_AROUND_A_KEY)}".lstrip(".")
        return prefix

    for number, line in enumerate(text.split("\n"), 1):
        if not in_string and (header := _HEADER.match(line)):
            table = dotted("", header[2])
            places.setdefault(table, number)
            if header[1] == "[[":
                items[table] += 1
                table += f"[{items[table] - 1}]"
                places[table] = number
        elif not in_string and (key := _KEY.match(line)):
            places.setdefault(dotted(table, key[1]), number)
        in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
    return places
