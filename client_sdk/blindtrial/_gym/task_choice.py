"""Which of a competition's tasks an environment plays."""

from collections.abc import Sequence

from blindtrial_envs.errors import InputError, suggest


def choose_task(names: Sequence[str], wanted: str | None) -> str:
    if wanted is None and len(names) > 1:
        raise InputError(
            f"The competition has several tasks; pass task=, one of {', '.join(names)}."
        )
    if wanted is not None and wanted not in names:
        raise InputError(f"There is no task {wanted!r}; {suggest(wanted, names)}")
    return wanted or names[0]
