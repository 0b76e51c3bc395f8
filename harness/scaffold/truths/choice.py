"""The choice of the truth that suits a model and its data."""

from harness.analysis.compare.accuracy import AccuracyMeter
from harness.scaffold.draft import SuiteRequest
from harness.scaffold.source import SuiteSource
from harness.scaffold.truths.filled_gaps import find_gap_meter
from harness.scaffold.truths.pictures import find_picture_meter
from harness.scaffold.truths.rated_pairs import find_pair_meter
from harness.scaffold.truths.texts import find_text_meter
from harness.scaffold.truths.written_texts import find_written_text_meter


def find_accuracy_meter(draft: SuiteSource, request: SuiteRequest) -> AccuracyMeter | None:
    """Return the function that scores both models by a truth beside the user's data, or None if there is none."""
    if request.data is None or "accuracy" in draft.checks:
        return None
    if draft.has_image_data and draft.export_folder:
        return find_written_text_meter(request.data, request.columns.label)
    if draft.has_image_data:
        picture_meter = find_picture_meter(draft.model, request.data)
        return picture_meter or find_text_meter(draft.model, request.data, request.columns.label)
    if draft.has_text_data:
        gap_meter = find_gap_meter(draft.model, request.data, request.columns)
        return gap_meter or find_pair_meter(draft, request.data, request.columns)
    return None
