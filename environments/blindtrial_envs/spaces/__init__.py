"""The only code that asks what kind a space is. It turns a space into a `Layout`.

Between an environment and an agent, the lanes' observations, actions or shown info travel as a
*buffer*: one array of shape `(lanes, *layout.shape)` and type `layout.dtype`. The engine, frames,
logs and sandboxes move buffers. A layout makes them of what an environment or an agent returns,
and turns them into what the other sees. Make a layout once and keep it: it works at every step.

    space                                        in a buffer
    Box, Discrete, MultiDiscrete, MultiBinary    its own dtype and shape
    Text                                         UTF-8, padded with zeros to a fixed width
    Dict, Tuple                                  a packed record, with a field for each part

A float32 Box and a Discrete from 0 are *flat*: kernels and version 1 of the frames take them. A
flat Discrete action is an int32.

A new kind of space is a subclass of `Layout`, and a case in `part_layout` and in `_read`.
Environment workers import this package, so it needs only NumPy and Gymnasium, 0.29 or later.
"""

from blindtrial_envs.spaces.arrays import MAX_LABELS, box
from blindtrial_envs.spaces.flat import MAX_WIDTH, space_fault, to_wire
from blindtrial_envs.spaces.flattening import (
    flat_action_space,
    flat_observation_space,
    flatten_observation,
    unflatten_action,
)
from blindtrial_envs.spaces.info import find_mask, info_layout, info_space
from blindtrial_envs.spaces.kinds import (
    action_layout,
    enclosing_space,
    observation_layout,
    plain_space,
    same_structure,
    space_from_json,
)
from blindtrial_envs.spaces.layout import Buffer, Layout, Leaf, Space, spell
from blindtrial_envs.spaces.text import with_examples

__all__ = [
    "MAX_LABELS",
    "MAX_WIDTH",
    "Buffer",
    "Layout",
    "Leaf",
    "Space",
    "action_layout",
    "box",
    "enclosing_space",
    "find_mask",
    "flat_action_space",
    "flat_observation_space",
    "flatten_observation",
    "info_layout",
    "info_space",
    "observation_layout",
    "plain_space",
    "same_structure",
    "space_fault",
    "space_from_json",
    "spell",
    "to_wire",
    "unflatten_action",
    "with_examples",
]
