"""The output of `harness blame`, which finds the layers that cause the difference between two models' outputs."""

from harness.analysis.blame.attribution import BlameReport
from harness.core.text import pluralize
from harness.report.figures import format_db
from harness.report.table import align_columns

# `share` is a layer's part of the noise of all layers. `alone` is the signal-to-noise ratio with its noise alone.
_HEADER = ("layer", "op type", "share", "alone, dB")
_NUMBER_COLUMNS = (2, 3)
# The layers that are shown without -v.
_MAX_LAYERS = 10


def format_blame(report: BlameReport, verbose: bool) -> str:
    """Write how close the outputs are, and a table of the layers with the most harmful first."""
    samples = pluralize(report.samples, "sample")
    fault_lines = [sentence for fault in report.runtime_faults for sentence in fault.describe()]
    if report.snr_db is None and report.is_cut:
        answer = f"On {samples}, the layers that can be ranked are the same. The outputs may still differ."
        return "\n".join([answer, *fault_lines])
    if report.snr_db is None:
        return "\n".join([f"The two models give the same outputs on {samples}.", *fault_lines])
    if fault_lines:
        fault_lines.append("The table is about the parts, and leaves out what the runtime does.")

    shown_count = len(report.layers) if verbose else _MAX_LAYERS
    shown_layers = report.layers[:shown_count]
    hidden_layers = report.layers[shown_count:]

    rows = [_HEADER]
    for blame in shown_layers:
        rows.append((blame.layer, blame.op_type, f"{blame.share:.1%}", format_db(blame.snr_db)))
    lines = [f"The outputs' signal-to-noise ratio is {report.snr_db:.1f} dB, on {samples}.", *fault_lines, ""]
    lines += align_columns(rows, right=_NUMBER_COLUMNS)
    if hidden_layers:
        hidden_share = sum(blame.share for blame in hidden_layers)
        lines.append(f"... and {len(hidden_layers):,} more with {hidden_share:.1%}, which -v shows")
    return "\n".join(lines)
