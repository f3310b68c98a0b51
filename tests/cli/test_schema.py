"""docs/report.schema.json and docs/json-format.md say what report/schema.c does."""

import copy
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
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


def json_page(*words):
    command = [sys.executable, ROOT / "scripts/json_page.py", *words]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def test_the_page_is_up_to_date():
    done = json_page("--check")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_field_that_the_page_lacks_fails_the_check_until_it_is_written(tmp_path):
    page = Path(shutil.copy(ROOT / "docs/json-format.md", tmp_path))
    before = page.read_text()
    schema = copy.deepcopy(SCHEMA)
    field = {"type": "array", "items": {"$ref": "#/$defs/frame"}, "description": "A or | B."}
    schema["$defs"]["call"]["properties"]["callers"] = field
    save(tmp_path / "report.schema.json", schema)
    stale = json_page("--check", tmp_path)
    assert (stale.returncode, page.read_text()) == (1, before)
    assert "make json-page" in stale.stderr
    assert json_page(tmp_path).returncode == json_page("--check", tmp_path).returncode == 0
    added = set(page.read_text().splitlines()) ^ set(before.splitlines())
    assert added == {r"| `callers` | list of [frame](#frame) | A or \| B. |"}
