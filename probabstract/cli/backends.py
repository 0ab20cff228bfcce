"""`probabstract backends`: what is installed, and what the settings choose."""

from importlib import metadata

from rich.text import Text

from probabstract.cli import display
from probabstract.plugin import BackendSpec, discovery
from probabstract.runtime import settings


def _versions(spec: BackendSpec) -> str:
    installed = [one for name in spec.requires for one in metadata.distributions(name=name)]
    return ", ".join(dict.fromkeys(f"{one.name} {one.version}" for one in installed))


def run() -> int:
    registry, screen = discovery.registry(), display.console()
    plugins, problems = display.table("backend", "status", "devices", "capabilities", "versions"), []
    for name, spec in sorted(registry.specs.items()):
        try:
            backend = discovery.load(name)
        except discovery.BackendUnavailableError as error:
            plugins.add_row(name, Text("unavailable", "yellow"), "", "", _versions(spec))
            problems.append(str(error))
            continue
        capabilities = ["gradients"] * backend.has_gradients + ["compiler"] * (
            backend.has_compiler or backend.reads_bytecode
        )
        plugins.add_row(
            name, Text("ready", "green"), ", ".join(backend.devices()), ", ".join(capabilities), _versions(spec)
        )
    for name, reason in registry.broken.items():
        plugins.add_row(name, Text("broken", "red"))
        problems.append(f"the plugin {name} is broken: {reason}")
    for block in (plugins, *problems):
        screen.print(block)
        screen.line()

    chosen = display.table("setting", "value", "from")
    for name, (value, source) in settings.with_sources().items():
        chosen.add_row(name, value or "float64, or float32 if every float array is", source)
    screen.print(chosen)
    return 0
