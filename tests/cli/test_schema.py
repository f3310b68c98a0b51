"""docs/report.schema.json and docs/json-format.md say what report/schema.c does."""

import re

import jsonschema
import pytest
from cli_parts import ROOT, SCHEMA, full_report, merged, save

SHAPES = {"report": SCHEMA, **SCHEMA["$defs"]}


def fields_in(value, path=""):
    """Each field's place and type."""
    if isinstance(value, dict):
        return {each for name in value for each in fields_in(value[name], f"{path}.{name}")}
    if isinstance(value, list) and value:
        return {each for item in value for each in fields_in(item, f"{path}[]")}
    return {(path, type(value).__name__)}


def places_in(schema, path=""):
    schema = schema.get("anyOf", [schema])[0]
    if "$ref" in schema:
        schema = SHAPES[schema["$ref"].split("/")[-1]]
    if "items" in schema:
        return places_in(schema["items"], f"{path}[]")
    fields = schema.get("properties", {}).items()
    return {each for name, field in fields for each in places_in(field, f"{path}.{name}")} or {path}


def test_the_schema_is_one():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)


def test_the_command_reads_and_writes_exactly_the_schemas_fields(tmp_path):
    given = full_report()
    assert fields_in(merged(save(tmp_path / "full.json", given))) == fields_in(given)


def test_a_merged_report_names_processes_exactly_where_the_schema_does(tmp_path):
    files = [save(tmp_path / f"{n}.json", full_report(integer=n)) for n in (1, 2)]
    written = {place for place, _ in fields_in(merged(*files)) if place.endswith(".processes[]")}
    assert written == {place for place in places_in(SCHEMA) if place.endswith(".processes[]")}


@pytest.mark.parametrize("name", SHAPES)
def test_the_page_describes_each_field_as_the_schema_does(name):
    page = (ROOT / "docs/json-format.md").read_text()
    section = page.split(f"\n### {name}\n")[1].split("\n#")[0]
    rows = dict(re.findall(r"^\| `(\w+)` \|[^|]*\| (.*) \|$", section, re.MULTILINE))
    assert rows == {
        field: each["description"] for field, each in SHAPES[name]["properties"].items()
    }
