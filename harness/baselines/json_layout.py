"""The layout of a baseline's JSON text, which is meant to make a diff easy to review.

Keys are sorted, and each metric, tolerance, layer or slice has a line of its own:

    {
      "layers": [
        {"name": "conv", "dtype": "i8", "sparsity": 0.5}
      ],
      "tolerances": {
        "sparsity": {"absolute": 0.02, "elements": 2.0}
      }
    }

A *section* is the value of one top-level key.
"""

import json
from collections.abc import Mapping
from typing import Any

from harness.core.observation import Row

_INDENT = "  "
# These sections hold objects that may have many entries, such as the bytes of each node. Every entry gets its own line.
_FULLY_EXPANDED_SECTIONS = ("accepted", "breakdown", "groups", "itemized")


def format_document(document: Mapping[str, Any]) -> str:
    """Write the JSON text of a baseline, with a line break at its end."""
    lines = []
    for key in sorted(document):
        lines.append(f"{_format_inline(key)}: {_format_section(key, document[key])}")
    return _format_block("{", lines, "}", depth=0) + "\n"


def _format_section(key: str, section: Any) -> str:
    if isinstance(section, list):
        return _format_block("[", [_format_row(row) for row in section], "]", depth=1)
    if isinstance(section, Mapping) and section:
        return _format_object(section, depth=1, expand_members=key in _FULLY_EXPANDED_SECTIONS)
    return _format_inline(section)


def _format_object(members: Mapping[str, Any], depth: int, expand_members: bool) -> str:
    """Write an object with a line for each member. With `expand_members`, the objects inside it are written so too."""
    lines = []
    for name in sorted(members):
        value = members[name]
        if not isinstance(value, Mapping):
            text = _format_inline(value)
        elif expand_members and value:
            text = _format_object(value, depth + 1, expand_members)
        else:
            text = _format_inline(_sort_keys(value))
        lines.append(f"{_format_inline(name)}: {text}")
    return _format_block("{", lines, "}", depth)


def _format_row(row: Row) -> str:
    # The name leads its line, where a reviewer looks for it.
    return _format_inline({"name": row["name"], **_sort_keys(row)})


def _format_block(opening: str, lines: list[str], closing: str, depth: int) -> str:
    """Join lines with commas, and put them between brackets that are nested `depth` levels deep."""
    indent = _INDENT * depth
    body = ",\n".join(indent + _INDENT + line for line in lines)
    return f"{opening}\n{body}\n{indent}{closing}"


def _format_inline(value: Any) -> str:
    """Write a value on one line. Letters outside ASCII stay readable, unless the value has an unprintable character."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if text.isprintable():
        return text
    return json.dumps(value, ensure_ascii=True)


def _sort_keys(members: Mapping[str, Any]) -> dict[str, Any]:
    return dict(sorted(members.items()))
