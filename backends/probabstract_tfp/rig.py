"""For the conformance suite: a second logical device."""

import tensorflow as tf

from probabstract.plugin import Rig


def _second_cpu() -> str:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return "cpu:1"


RIG = Rig(spare_device=_second_cpu)
