"""The commands for competitors, in the order of `--help`."""

from collections.abc import Callable

from blindtrial._cli.compete import competitions, evaluate, film, runs, submit, tune

COMMANDS: list[Callable[..., None]] = [
    competitions.fetch,
    evaluate.evaluate,
    tune.tune,
    film.film,
    runs.run,
    runs.abandon,
    submit.submit,
    submit.submissions,
    submit.nominate,
    submit.output,
    runs.runs,
    runs.receipt,
    competitions.board,
]
