"""The part of a failure message that names the classes or the samples in which a task metric lost most.

For example:

    Where map lost most:
      class    baseline AP   observed AP
      person   0.412         0.107
"""

from collections.abc import Mapping

from harness.core.observation import Itemized, Observation
from harness.core.quantities import format_number
from harness.report.failure.context import FailedTest
from harness.report.table import align_columns

SAMPLES_LEFT_OUT = "The texts of samples are left out here. --harness-samples includes them."

# The items that are shown without -v, if each takes one line and if each takes several.
_MAX_ROWS = 5
_MAX_DESCRIBED_ITEMS = 3


def format_losses(metric: str, observed: Observation, stored: Observation | None, test: FailedTest) -> list[str]:
    """Return lines that list the items of a metric that are worse than in `stored`, or else than for the original."""
    items = observed.itemized.get(metric)
    if items is None:
        return []
    if stored is None:
        return _format_worst(metric, observed, items, items.original, "original", test)
    if items.kind == "sample" and observed.data != stored.data:
        return []  # A position in other data is another sample.
    stored_items = stored.itemized.get(metric, Itemized({}))
    return _format_worst(metric, observed, items, stored_items.figures, "baseline", test)


def _format_worst(
    metric: str,
    observed: Observation,
    items: Itemized,
    earlier: Mapping[str, float] | None,
    title: str,
    test: FailedTest,
) -> list[str]:
    if earlier is None:
        return []
    names = _sort_by_loss(items.figures, earlier, is_higher_better=observed.tolerances[metric].better == "higher")
    if not names:
        return []
    shown_names = names
    if not test.verbose:
        shown_names = names[: _MAX_DESCRIBED_ITEMS if items.describe else _MAX_ROWS]

    rows = [(items.kind, f"{title} {items.unit}", f"observed {items.unit}")]
    details: list[list[str]] = [[]]
    for name in shown_names:
        heading, *description = items.describe(name) if items.describe else [name]
        rows.append((heading, format_number(earlier.get(name, 0)), format_number(items.figures.get(name, 0))))
        details.append(description if test.quotes_samples else [])

    lines = [f"Where {metric} lost most:"]
    for row, description in zip(align_columns(rows), details, strict=True):
        lines.append(f"  {row}")
        lines += [f"    {line}" for line in description]
    if len(names) > len(shown_names):
        lines.append(f"  ... and {len(names) - len(shown_names):,} more, which -v shows")
    if items.describe and not test.quotes_samples:
        lines.append(f"  {SAMPLES_LEFT_OUT}")
    return lines


def _sort_by_loss(figures: Mapping[str, float], earlier: Mapping[str, float], is_higher_better: bool) -> list[str]:
    """Return the names of the items that got worse, with the greatest loss first."""
    losses = {}
    for name in {**figures, **earlier}:
        rise = figures.get(name, 0) - earlier.get(name, 0)
        losses[name] = -rise if is_higher_better else rise
    return sorted((name for name in losses if losses[name] > 0), key=lambda name: -losses[name])
