"""What the site has beyond these pages: the README, the changelog, the API reference and the linked source files."""

import re
import runpy
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
SOURCE_LINK = re.compile(r"\]\(\.\./([\w./]+\.(?:py|toml))\)")
reference = runpy.run_path(str(ROOT / "docs" / "reference.py"))


def _read(path: str | Path) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def on_config(config: Any) -> None:
    """The menu is the README's table of pages."""
    rows = re.findall(r"^\| ([^|]+) \|(.*\(docs/.*)$", _read("README.md"), re.MULTILINE)
    topics = [{topic: re.findall(r"\(docs/([\w-]+\.md)\)", links)} for topic, links in rows]
    modules = [f"reference/{module}.md" for module in reference["MODULES"]]
    config.nav = [{"Home": "index.md"}, *topics, {"API reference": modules}, "changelog.md"]


def on_files(files: Files, config: Any) -> Files:
    pages = {"index.md": _read("README.md").replace("](docs/", "]("), "changelog.md": _read("CHANGELOG.md")}
    pages |= {f"reference/{module}.md": reference["page"](module) for module in reference["MODULES"]}
    for path in {path for page in (ROOT / "docs").glob("*.md") for path in SOURCE_LINK.findall(_read(page))}:
        pages[f"source/{path}.md"] = f"# `{path}`\n\n````{path.rpartition('.')[2]}\n{_read(path)}````\n"
    for path, content in pages.items():
        files.append(File.generated(config, path, content=content))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return SOURCE_LINK.sub(r"](source/\1.md)", markdown)
