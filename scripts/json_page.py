#!/usr/bin/env python3
"""Write the fields of docs/json-format.md from docs/report.schema.json.

With --check, change nothing, and fail if the page is out of date.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parent.parent / "docs"
MARK = "<!-- `make json-page` writes the rest from report.schema.json. -->\n"

# The objects that scripts read most. The page only names the fields of the others.
WITH_TABLE = {"report", "frame", "process", "note", "error", "leak", "device", "copy", "call"}
# A field that this many objects have, with one type and meaning, is described once.
SHARED_FROM = 3

Schema = dict[str, Any]


def type_of(field: Schema) -> str:
    """Any field may be null, which the page says once."""
    if "anyOf" in field:
        return type_of(field["anyOf"][0])
    if "$ref" in field:
        name = field["$ref"].split("/")[-1]
        return f"[{name}](#{name})"
    if "items" in field:
        return f"list of {type_of(field['items'])}"
    if "type" in field:
        return str(field["type"][0] if isinstance(field["type"], list) else field["type"])
    value = field["const"] if "const" in field else field["enum"][0]
    return "string" if isinstance(value, str) else "integer"


def row_of(key: str, field: Schema) -> str:
    meaning = field["description"].replace("|", r"\|")
    return f"| `{key}` | {type_of(field)} | {meaning} |"


def table_of(rows: list[str]) -> str:
    return "\n".join(["| Field | Type | Meaning |", "|---|---|---|", *rows])


def names_of(keys: list[str]) -> str:
    return ", ".join(f"`{key}`" for key in keys)


def section_of(name: str, shape: Schema, shared: list[str]) -> list[str]:
    rows = {key: row_of(key, field) for key, field in shape["properties"].items()}
    if name not in WITH_TABLE:
        return [f"### {name}", f"{shape['description']} Fields: {names_of(list(rows))}."]
    common = [key for key, row in rows.items() if row in shared]
    also = f" It also has the shared fields {names_of(common)}." if common else ""
    own = [row for row in rows.values() if row not in shared]
    return [f"### {name}", shape["description"] + also, table_of(own)]


def fields_of(schema: Schema) -> str:
    shapes = {"report": schema, **schema["$defs"]}
    uses = Counter(
        row_of(key, field)
        for shape in shapes.values()
        for key, field in shape["properties"].items()
    )
    shared = [row for row, count in uses.items() if count >= SHARED_FROM]
    tables, lists = ["## Main objects"], ["## Other objects"]
    for name, shape in shapes.items():
        (tables if name in WITH_TABLE else lists).extend(section_of(name, shape, shared))
    blocks = [*tables, "## Shared fields", table_of(shared), *lists]
    return "".join(f"\n{block}\n" for block in blocks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DOCS, help="holds both files")
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    page = arguments.folder / "json-format.md"
    schema = json.loads((arguments.folder / "report.schema.json").read_text(encoding="utf-8"))
    present = page.read_text(encoding="utf-8")
    if MARK not in present:
        sys.exit(f"{page} lacks the line {MARK.strip()}")
    wanted = present.partition(MARK)[0] + MARK + fields_of(schema)
    if not arguments.check:
        page.write_text(wanted, encoding="utf-8")
    elif wanted != present:
        sys.exit(f"{page} is out of date: run `make json-page`")
    return 0


if __name__ == "__main__":
    sys.exit(main())
