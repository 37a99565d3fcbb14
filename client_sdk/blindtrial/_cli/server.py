"""Gone once the server's commands take `show_time` from its home."""

from blindtrial_eval.terminal.commands import show_time

__all__ = ["show_time"]
