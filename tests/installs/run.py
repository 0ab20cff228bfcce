"""Install the project into a new environment, and use it from an empty folder. `make installs` tries each way."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TORCH = "torch==2.13.0"


def pins(oldest: bool) -> list[str]:
    """Every lower bound, or else just the torch that the tests use."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()] if oldest else []
    bounds = [re.sub(r"(\[.*\])?>=", "==", one) for group in groups for one in group if ">=" in one]
    return bounds or [TORCH]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extras", nargs="*")
    parser.add_argument("--git", action="store_true", help="from the last commit's URL, and not from a wheel")
    parser.add_argument("--oldest", action="store_true", help="with dependencies at their lower bounds")
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PROBABSTRACT"))}

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        python = folder / "venv" / "bin" / "python"

        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=folder, env=environment, check=True)

        run(options.python, "-m", "venv", "--without-pip", "venv")
        pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        if options.git:
            source = f"git+{ROOT.as_uri()}"
        else:
            run(*pip, "wheel", "--no-deps", ROOT)
            source = next(folder.glob("*.whl")).as_uri()
        (folder / "pins.txt").write_text("\n".join(pins(options.oldest)))
        requirement = f"probabstract[{','.join(options.extras)}] @ {source}"
        run(*pip, "--python", python, "install", "--no-compile", "--constraint", "pins.txt", requirement)
        run(python.with_name("probabstract"), "backends")
        run(python.with_name("probabstract"), "compare", Path(__file__).resolve().with_name("job.py"))
        run(python, Path(__file__).resolve().with_name("extras.py"), *options.extras)


if __name__ == "__main__":
    main()
