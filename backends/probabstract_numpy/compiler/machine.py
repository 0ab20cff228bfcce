"""From LLVM's instructions to code for this processor."""

from contextlib import suppress
from functools import cache
from typing import Any

from llvmlite import binding, ir


def _new_machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    processor = {"cpu": binding.get_host_cpu_name()}
    with suppress(RuntimeError):  # on some systems LLVM knows only the name
        processor["features"] = binding.get_host_cpu_features().flatten()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(**processor, opt=1, jit=True)


_generator = cache(_new_machine)
"""One for all, since a machine grows by most of a megabyte once it has generated code."""


def machine_code(function: ir.Function) -> tuple[int, Any]:
    """The address of the compiled function, and the object that keeps it in memory."""
    function.module.triple, function.module.data_layout = _generator().triple, str(_generator().target_data)
    code = _generator().emit_object(binding.parse_assembly(str(function.module), binding.create_context()))
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _new_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(function.name), engine
