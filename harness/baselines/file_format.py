"""The conversion between a `Baseline` and the content of its JSON file.

The file is one object. Its keys are the fields of `Observation` that are stored, `schema` for the version of the
format, and `accepted` for the reason that was given to `--accept`. A key whose value is empty is left out, apart from
`metrics` and `tolerances`. docs/baselines.md describes each key.

Reading is strict. A file that has lost a part would check less than it did, and so could let a regression pass.
"""

import base64
import hashlib
import json
from dataclasses import asdict
from typing import Any, TypeVar

from harness.baselines.json_layout import format_document
from harness.baselines.strict_json import (
    DamagedBaselineError,
    make_value_error,
    parse_document,
    validate_finite,
    validate_type,
)
from harness.core.errors import DeclarationError
from harness.core.observation import (
    INTERFACE,
    TABLES,
    Acceptance,
    Baseline,
    ChanceDrop,
    Fingerprint,
    Itemized,
    Observation,
    Row,
)
from harness.core.tolerance import Tolerance

# The version of the format that this release writes, and the newest that it reads.
SCHEMA = 1

_T = TypeVar("_T")

_REQUIRED_KEYS = ("metrics", "tolerances")
# The keys that can decide a verdict, and those that cannot.
_JUDGED_KEYS = {*_REQUIRED_KEYS, *TABLES, "data", "conditions", "correct"}
_UNJUDGED_KEYS = {"accepted", "breakdown", "groups", "itemized", "provenance", "reported", "schema"}
_DIGEST_LENGTH = 16


class NewerSchemaError(DamagedBaselineError):
    """The error for a baseline in the format of a later release."""


def dumps(baseline: Baseline) -> str:
    """Return the text of a baseline's file."""
    return format_document(_encode(baseline))


def dumps_in_order(figures: Observation) -> str:
    """Return compact text from which `loads` gives these figures in their order. A baseline's file sorts them."""
    return json.dumps(_encode(Baseline(figures)), separators=(",", ":"), allow_nan=False)


def digest_baseline(baseline: Baseline) -> str:
    """Return a digest of all that a baseline holds, which does not depend on how its file is laid out."""
    return _digest_document(_encode(baseline))


def _encode(baseline: Baseline) -> dict[str, Any]:
    figures = baseline.figures
    sections = {
        **_encode_judged_sections(figures),
        "schema": SCHEMA,
        "accepted": _encode_acceptance(baseline.accepted),
        "reported": dict(figures.reported),
        "breakdown": {metric: dict(counts) for metric, counts in figures.breakdown.items()},
        "groups": {metric: dict(counts) for metric, counts in figures.groups.items()},
        "itemized": {metric: dict(items.figures) for metric, items in figures.itemized.items() if items.figures},
        "provenance": dict(figures.provenance),
    }
    return {key: section for key, section in sections.items() if section or key in _REQUIRED_KEYS}


def digest_figures(figures: Observation) -> str:
    """Return a digest of everything in a baseline that can decide a verdict.

    It goes into the digest that ties an accepted reason to these figures. So it must not change between releases.
    """
    document = {key: section for key, section in _encode_judged_sections(figures).items() if section}
    return _digest_document(document)


def _digest_document(document: dict[str, Any]) -> str:
    text = json.dumps(document, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def _encode_judged_sections(figures: Observation) -> dict[str, Any]:
    """Return the JSON value for each of `_JUDGED_KEYS`."""
    sections: dict[str, Any] = {
        "metrics": dict(figures.metrics),
        "tolerances": {name: _encode_tolerance(tolerance) for name, tolerance in figures.tolerances.items()},
        "data": asdict(figures.data) if figures.data else None,
        "conditions": dict(figures.conditions),
        "correct": {name: base64.b64encode(bitmap).decode() for name, bitmap in figures.correct.items()},
    }
    for table in TABLES:
        sections[table] = [dict(row) for row in getattr(figures, table)]
    return sections


def _encode_tolerance(tolerance: Tolerance) -> dict[str, Any]:
    """Return the terms of a tolerance that are set."""
    terms = {term: value for term, value in vars(tolerance).items() if value}
    if tolerance.limit is not None:  # Unlike the other terms, a limit of zero has an effect.
        terms["limit"] = tolerance.limit
    if not tolerance.relative:  # A reader should see that a figure may not move at all.
        terms.setdefault("absolute", 0.0)
    return terms


def _encode_acceptance(accepted: Acceptance | None) -> dict[str, Any] | None:
    if accepted is None:
        return None
    optional_fields = {
        "first": accepted.first,
        "inherited": accepted.inherited,
        "chance_drops": {label: chance_drop._asdict() for label, chance_drop in accepted.chance_drops.items()},
    }
    fields: dict[str, Any] = {"reason": accepted.reason, "digest": accepted.digest, "allow_worse": accepted.allow_worse}
    return fields | {name: value for name, value in optional_fields.items() if value}


def loads(content: bytes) -> Baseline:
    """Parse the content of a baseline's file, and check every value in it.

    Raises:
        NewerSchemaError: If a later release wrote the file.
        DamagedBaselineError: If the content is not a valid baseline.
    """
    document = parse_document(content)
    _require_known_format(document)
    figures = Observation(
        metrics={name: validate_finite(value, f"metrics.{name}") for name, value in document["metrics"].items()},
        tolerances={name: _read_tolerance(name, terms) for name, terms in document["tolerances"].items()},
        layers=_read_rows(document, "layers"),
        slices=_read_rows(document, "slices"),
        interface=_read_rows(document, INTERFACE),
        data=_read_fingerprint(document),
        correct=_read_bitmaps(document),
        conditions=_read_mapping(document, "conditions", str),
        reported=_read_reported_figures(document),
        breakdown=_read_byte_counts(document, "breakdown"),
        groups=_read_byte_counts(document, "groups"),
        itemized=_read_itemized_figures(document),
        provenance=_read_mapping(document, "provenance", str),
    )
    _require_complete(figures)
    return Baseline(figures, _read_acceptance(document))


def _require_known_format(document: dict[str, Any]) -> None:
    """Refuse a document of another version, one with an unknown key, and one that lacks a required key."""
    schema = validate_type(document.get("schema"), int, "schema")
    if schema > SCHEMA:
        raise NewerSchemaError(f"it has format {schema}, and this release reads format {SCHEMA}")
    if schema < 1:
        raise DamagedBaselineError(f"there is no format {schema}")
    unknown_keys = document.keys() - _JUDGED_KEYS - _UNJUDGED_KEYS
    if unknown_keys:
        raise DamagedBaselineError(f"it has the unknown key {min(unknown_keys)!r}")
    for key in _REQUIRED_KEYS:
        validate_type(document.get(key), dict, key)


def _read_mapping(parent: dict[str, Any], key: str, value_type: type[_T]) -> dict[str, _T]:
    """Read an optional object whose values are all of one type."""
    members = validate_type(parent.get(key, {}), dict, key)
    return {name: validate_type(value, value_type, f"{key}.{name}") for name, value in members.items()}


def _read_reported_figures(document: dict[str, Any]) -> dict[str, float]:
    members = validate_type(document.get("reported", {}), dict, "reported")
    return {name: validate_finite(value, name) for name, value in members.items()}


def _read_itemized_figures(document: dict[str, Any]) -> dict[str, Itemized]:
    itemized = {}
    for metric, members in _read_mapping(document, "itemized", dict).items():
        figures = {name: validate_finite(value, f"itemized.{metric}.{name}") for name, value in members.items()}
        itemized[metric] = Itemized(figures)
    return itemized


def _read_byte_counts(document: dict[str, Any], key: str) -> dict[str, dict[str, int]]:
    """Read `breakdown` or `groups`, each of which has an object of byte counts for each metric."""
    counts_by_metric = _read_mapping(document, key, dict)
    return {metric: _read_mapping(counts_by_metric, metric, int) for metric in counts_by_metric}


def _read_fingerprint(document: dict[str, Any]) -> Fingerprint | None:
    if "data" not in document:
        return None
    fields = validate_type(document["data"], dict, "data")
    return Fingerprint(
        digest=validate_type(fields.get("digest"), str, "data.digest"),
        samples=validate_type(fields.get("samples"), int, "data.samples"),
    )


def _read_acceptance(document: dict[str, Any]) -> Acceptance | None:
    if "accepted" not in document:
        return None
    fields = validate_type(document["accepted"], dict, "accepted")
    return Acceptance(
        reason=validate_type(fields.get("reason"), str, "accepted.reason"),
        digest=validate_type(fields.get("digest"), str, "accepted.digest"),
        allow_worse=validate_type(fields.get("allow_worse"), bool, "accepted.allow_worse"),
        first=validate_type(fields.get("first", ""), str, "accepted.first"),
        inherited=validate_type(fields.get("inherited", ""), str, "accepted.inherited"),
        chance_drops=_read_chance_drops(fields),
    )


def _read_chance_drops(acceptance: dict[str, Any]) -> dict[str, ChanceDrop]:
    chance_drops = {}
    for label, fields in _read_mapping(acceptance, "chance_drops", dict).items():
        drop = validate_finite(fields.get("drop"), f"the chance drop of {label}")
        spread = validate_finite(fields.get("spread"), f"the spread of {label}")
        chance_drops[label] = ChanceDrop(drop, spread)
    return chance_drops


def _read_tolerance(name: str, terms: object) -> Tolerance:
    place = f"tolerances.{name}"
    try:
        return Tolerance(**validate_type(terms, dict, place))
    except DeclarationError as error:
        problem = error.problem.rstrip(".")
        raise DamagedBaselineError(f"in {place}, {problem}") from error
    except (TypeError, OverflowError) as error:  # A term has an unknown name, or is too large for a float.
        raise make_value_error(place, "has a term that cannot be read", terms) from error


def _read_bitmaps(document: dict[str, Any]) -> dict[str, bytes]:
    """Read `correct`, which has a bitmap of right answers in base64 for each metric such as top-1."""
    bitmaps = {}
    for name, text in _read_mapping(document, "correct", str).items():
        try:
            bitmaps[name] = base64.b64decode(text, validate=True)
        except ValueError as error:
            raise make_value_error(f"correct.{name}", "is not base64", text) from error
    return bitmaps


def _read_rows(document: dict[str, Any], table: str) -> list[Row]:
    """Read an optional table, which is a list of objects that each have a name of their own."""
    entries = validate_type(document.get(table, []), list, table)
    rows: list[Row] = [validate_type(entry, dict, f"a row of {table}") for entry in entries]
    for row in rows:
        _require_valid_row(row, table)

    names = set()
    for row in rows:
        if row["name"] in names:
            raise DamagedBaselineError(f"two rows of {table} have the name {row['name']!r}")
        names.add(row["name"])
    return rows


def _require_valid_row(row: Row, table: str) -> None:
    """Refuse a row unless it has a name, and each column is null, text, a finite number or a list of finite numbers."""
    name = validate_type(row.get("name"), str, f"a name in {table}")
    validate_type(row.get("numel", 1), int, f"numel of {name}")
    for column, value in row.items():
        if isinstance(value, list):
            for number in value:
                validate_finite(number, f"{column} of {name}")
        elif value is not None and not isinstance(value, str):
            validate_finite(value, f"{column} of {name}")
        if column.endswith("sketch"):
            _require_usable_sketch(value, row)


def _require_usable_sketch(sketch: Any, row: Row) -> None:
    """Refuse a sketch that cannot be compared. The comparison divides by its length and by its row's `rms`."""
    name = row["name"]
    if not sketch:
        raise DamagedBaselineError(f"the sketch of {name} is empty")
    rms = validate_finite(row.get("rms"), f"rms of {name}")
    if rms <= 0:
        raise make_value_error(f"the sketch of {name}", "needs an rms above 0", rms)


def _require_complete(figures: Observation) -> None:
    """Refuse figures that have lost a tolerance, or a metric or bitmap that a paired test (`alpha`) needs."""
    metrics_without_tolerance = figures.metrics.keys() - figures.tolerances.keys()
    if metrics_without_tolerance:
        raise DamagedBaselineError(f"tolerances.{min(metrics_without_tolerance)} is missing")
    for name, tolerance in figures.tolerances.items():
        if tolerance.alpha and name not in figures.metrics:
            raise DamagedBaselineError(f"metrics.{name} is missing")
        needs_bitmap = tolerance.alpha or name in figures.correct
        if needs_bitmap and not _has_bit_for_each_sample(figures.correct.get(name, b""), figures.data):
            raise DamagedBaselineError(f"correct.{name} does not hold a bit for each of data.samples")


def _has_bit_for_each_sample(bitmap: bytes, data: Fingerprint | None) -> bool:
    if data is None or not bitmap:
        return False
    expected_bytes = (data.samples + 7) // 8
    return len(bitmap) == expected_bytes
