"""The lane engine: steps every lane of a task in one compiled call."""
