"""Tables and paragraphs for a notebook. Every text is escaped."""

from collections.abc import Collection, Iterable, Sequence
from html import escape


def block(parts: Iterable[str]) -> str:
    """Without these classes, a notebook would typeset a name between two dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text: Collection[int]) -> str:
    """The columns in `text` hold words, and the others numbers."""

    def line(tag: str, cells: Sequence[str]) -> str:
        drawn = (
            f'<{tag} style="text-align:{"left" if i in text else "right"}">{escape(cell)}</{tag}>'
            for i, cell in enumerate(cells)
        )
        return f"<tr>{''.join(drawn)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
