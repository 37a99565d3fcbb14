"""Lists commands in `--help` under headings, with their summaries whole."""

import sys
from typing import Any

from typer.core import TyperGroup


class Sections(TyperGroup):
    """A command's heading is its `rich_help_panel`, which plain help would ignore."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        width = max(map(len, self.commands), default=0)
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None)
            rows = sections.setdefault(heading if isinstance(heading, str) else "Commands", [])
            rows.append((name.ljust(width), command.get_short_help_str(sys.maxsize)))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
