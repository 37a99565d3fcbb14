"""Made-up names for teams. They are drawn at random, so nothing links one to a team's name."""

import secrets
from collections.abc import Container

from blindtrial_eval.tables.roster import fold

_COLOURS = (
    "Amber Azure Bronze Cobalt Copper Coral Crimson Golden Hazel Indigo Ivory Jade Lilac Maroon "
    "Mauve Ochre Olive Pearl Plum Ruby Russet Saffron Scarlet Silver Slate Teal Umber Violet"
)
_ANIMALS = (
    "Badger Beaver Bison Condor Crane Dolphin Falcon Finch Gecko Heron Ibex Jaguar Kestrel Lemur "
    "Lynx Marten Newt Ocelot Orca Osprey Otter Panda Puffin Quail Raven Tapir Walrus Wren"
)

# Finds them in a sentence. It may also match a name that only looks like one.
PATTERN = rb"[A-Z][a-z]+ [A-Z][a-z]+ [0-9]{2}(?![0-9])"


def new_pseudonym(taken: Container[str]) -> str:
    """Such as `Amber Heron 42`. The names that are `taken` are folded."""
    while True:
        colour, animal = (secrets.choice(words.split()) for words in (_COLOURS, _ANIMALS))
        name = f"{colour} {animal} {10 + secrets.randbelow(90)}"
        if fold(name) not in taken:
            return name
