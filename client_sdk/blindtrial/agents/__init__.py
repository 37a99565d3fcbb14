"""Reference agents. Wherever an agent is asked for, their names stand for them."""

# For each name, `module:Name`. They are imported on use, because most need Numba.
REFERENCE = {
    "random": "blindtrial.agents._random:Random",
}
