"""Prints a paragraph to the width of the terminal."""


def print_wrapped(text: str, indent: str = "", later: str | None = None) -> None:
    import shutil
    import textwrap

    from blindtrial_eval.reports.grids import printable

    lines = textwrap.wrap(
        printable(" ".join(text.split())),
        min(max(shutil.get_terminal_size().columns, 40), 100),
        initial_indent=indent,
        subsequent_indent=later or indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    print("\n".join(lines))
