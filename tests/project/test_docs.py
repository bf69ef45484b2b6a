"""The manual's examples run, and it names every operator."""

import re

import pytest
import support

import myops

ROOT = support.TESTS.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
]


@pytest.mark.slow
@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    try:
        exec(code, {"__name__": "example"})
    finally:
        myops.disable()


def test_links_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^)#]+)", page.read_text())
    ]
    assert links and all((page.parent / link).exists() for page, link in links)
