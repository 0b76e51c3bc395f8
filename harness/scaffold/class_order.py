"""The order of a few class folders, where the original's own answers show that it is not the sorted one.

A model that was trained with ["ok", "bad"] gets every image wrong if its folders are read in sorted order. A gate of
that accuracy could never fail.
"""

import numpy as np

from harness.core.errors import HarnessError
from harness.core.text import quote_names
from harness.data.sample import Array
from harness.engine.runner import ModelRunner
from harness.metrics.classification import as_class_scores
from harness.scaffold.measured_suite import declare_small_suite, make_original_subject
from harness.scaffold.source import NoteKind, SuiteSource

_MAX_CLASSES = 16
_SAMPLES_PER_CLASS = 4
_MIN_SAMPLES = 16
# Another order must give this accuracy, and so much more than the sorted one. A weak model does neither by chance.
_MIN_ACCURACY = 0.75
_MIN_GAIN = 0.3


def fit_class_order(suite_source: SuiteSource, runner: ModelRunner) -> None:
    """Give the suite's dataset another order of its class folders, if the original clearly has that one."""
    folder_names = suite_source.sorted_classes
    if not 1 < len(folder_names) <= _MAX_CLASSES:
        return
    try:
        counts = _count_answers(suite_source, runner)
    except HarnessError:
        return  # The same error comes again when the suite is tried, and is reported there.
    class_of_each_folder = _match_classes(counts)
    if class_of_each_folder is None:
        return
    sorted_accuracy = counts.trace() / counts.sum()
    best_accuracy = counts.max(axis=1).sum() / counts.sum()
    if best_accuracy < max(_MIN_ACCURACY, sorted_accuracy + _MIN_GAIN):
        return

    classes = [folder_names[folder] for folder in np.argsort(class_of_each_folder)]
    suite_source.add_dataset_option("classes", classes)
    suite_source.add_note(
        NoteKind.GUESS,
        f"The classes are taken to be in the order {quote_names(classes, limit=_MAX_CLASSES)}, since the original then "
        f"gets {best_accuracy:.0%} of {counts.sum()} images right, and {sorted_accuracy:.0%} in sorted order. If your "
        "code expects the sorted order, the original itself is wrong.",
    )


def _match_classes(counts: Array) -> Array | None:
    """Return the class that each folder gets most often, or None unless those all differ.

    One folder may have no samples, and then gets the class that is left.
    """
    has_samples = counts.any(axis=1)
    classes = np.asarray(counts.argmax(axis=1))
    unused_classes = np.setdiff1d(np.arange(len(counts)), classes[has_samples])
    empty_count = np.count_nonzero(~has_samples)
    if empty_count > 1 or len(unused_classes) > empty_count:
        return None
    classes[~has_samples] = unused_classes
    return classes


def _count_answers(suite_source: SuiteSource, runner: ModelRunner) -> Array:
    """Return how often the original gives each class, with a row for each folder and a column for each class."""
    class_count = len(suite_source.sorted_classes)
    suite = declare_small_suite(suite_source, max(_MIN_SAMPLES, _SAMPLES_PER_CLASS * class_count))
    counts = np.zeros((class_count, class_count), dtype=int)
    for batch in make_original_subject(suite, runner).batches():
        scores = as_class_scores(batch.outputs[0])
        if scores is not None and scores.shape[1] == class_count and batch.labels is not None:
            np.add.at(counts, (batch.labels, scores.argmax(axis=1)), 1)
    return counts
