"""Every Python block in the manual runs, in order within its page."""

import re
import runpy
from pathlib import Path

import array_api_strict
import pytest

from probabstract import ops
from probabstract.plugin import discovery

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setattr(discovery.registry(), "specs", dict(discovery.registry().specs))  # one page adds a plugin
    (tmp_path / "page.py").write_text(code_of(page), encoding="utf-8")
    assert runpy.run_path("page.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_table_of_families_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "families_table.py"))["table"]()
    assert (ROOT / "docs" / "distributions.md").read_text(encoding="utf-8").endswith(generated)


def test_an_array_function_without_a_docstring_is_the_standards():
    bare = [name for name, member in vars(ops).items() if callable(member) and not member.__doc__]
    assert "add" in bare
    assert [name for name in bare if not hasattr(array_api_strict, name)] == []
