"""For the conformance suite: a second CPU device."""

import jax

from probabstract.plugin import Rig


def _second_cpu() -> str:
    if jax.config.jax_num_cpu_devices < 2:
        jax.config.update("jax_num_cpu_devices", 2)
    return "cpu:1"


RIG = Rig(spare_device=_second_cpu)
