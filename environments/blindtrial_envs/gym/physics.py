"""The thetas that reach a MuJoCo model. Each environment is new, so scales never compound."""

import sys
from collections.abc import Mapping
from typing import Any

# For each scale, the model's arrays that it multiplies.
_SCALES = {
    "mass_scale": ("body_mass", "body_inertia"),
    "friction_scale": ("geom_friction", "pair_friction"),
    "damping_scale": ("dof_damping",),
    "gear_scale": ("actuator_gear",),
}
DOCS = {
    "mass_scale": "Multiplies mass and inertia.",
    "friction_scale": "Multiplies the friction of every geom.",
    "damping_scale": "Multiplies the damping of every joint.",
    "gear_scale": "Multiplies the gear of every actuator.",
    "gravity": "The vertical acceleration, so negative.",
}


def model_defaults(env: Any) -> dict[str, float]:
    """Empty unless the environment has a MuJoCo model."""
    mujoco, model = sys.modules.get("mujoco"), vars(env).get("model")
    if mujoco is None or not isinstance(model, mujoco.MjModel):
        return {}
    bodies = (model.body(i) for i in range(model.nbody))
    massive = [f"mass_scale.{body.name}" for body in bodies if body.name and body.mass[0] > 0]
    return {"gravity": float(model.opt.gravity[2])} | dict.fromkeys([*_SCALES, *massive], 1.0)


def change_model(env: Any, chosen: Mapping[str, float]) -> None:
    mujoco, model = sys.modules["mujoco"], env.model
    for name, value in sorted(chosen.items()):
        scale, _, body = name.partition(".")
        if name == "gravity":
            model.opt.gravity[2] = value
        for array in _SCALES.get(scale, ()):
            getattr(model, array)[model.body(body).id if body else ...] *= value
    # This works out what follows from the masses. It overwrites the state, so it gets a spare one.
    mujoco.mj_setConst(model, mujoco.MjData(model))
