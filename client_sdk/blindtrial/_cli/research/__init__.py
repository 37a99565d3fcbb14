"""The commands for researchers, in the order of `--help`."""

from collections.abc import Callable

from blindtrial._cli.research import compare, power, verify

COMMANDS: list[Callable[..., None]] = [compare.compare, power.power, verify.verify]
