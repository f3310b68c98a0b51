#!/usr/bin/env python3
"""Write the field tables of docs/json-format.md from docs/report.schema.json.

With --check, change nothing, and fail if the page is out of date.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parent.parent / "docs"
MARK = "<!-- `make json-page` writes the rest from report.schema.json. -->\n"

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


def table_of(name: str, shape: Schema) -> str:
    lines = ["", f"### {name}", "", shape["description"], ""]
    lines += ["| Field | Type | Meaning |", "|---|---|---|"]
    for key, field in shape["properties"].items():
        meaning = field["description"].replace("|", r"\|")
        lines.append(f"| `{key}` | {type_of(field)} | {meaning} |")
    return "\n".join(lines) + "\n"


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
    shapes = {"report": schema, **schema["$defs"]}
    tables = "".join(table_of(name, shape) for name, shape in shapes.items())
    wanted = present.partition(MARK)[0] + MARK + tables
    if not arguments.check:
        page.write_text(wanted, encoding="utf-8")
    elif wanted != present:
        sys.exit(f"{page} is out of date: run `make json-page`")
    return 0


if __name__ == "__main__":
    sys.exit(main())
