"""The manual against the product."""

import json
import re

import harness
import pytest
from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def test_the_options_page_has_each_option_with_its_values_and_default():
    text = harness.build_main("cudaFree(0);").trace(options="help=1").text
    listed = re.findall(r"^  (\w+=\S+)(?:  \(default (\S+)\))?$", text, re.M)
    page = (ROOT / "docs" / "options.md").read_text().replace("\\|", "|")
    assert len(listed) > 10
    assert re.findall(r"^\| `(\w+=\S+)` \| (?:`(\S+)` )?\|", page, re.M) == listed


def test_the_json_page_names_every_field_under_its_object():
    schema = json.loads(harness.SCHEMA.read_text())
    page = (ROOT / "docs" / "json-format.md").read_text()
    sections = dict(re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", page, re.M | re.S))
    for name, shape in {"report": schema, **schema["$defs"]}.items():
        assert [key for key in shape["properties"] if f"`{key}`" not in sections[name]] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
