"""`harness weights`."""

import argparse
import sys
from pathlib import Path

from harness.analysis.weights import weight_report
from harness.cli.status import PASS, UNUSABLE
from harness.core.errors import HarnessError
from harness.core.files import write_whole
from harness.core.progress import StatusLine
from harness.core.text import listed, shown
from harness.report.weights import as_csv, as_json, as_table

_NOT_A_CSV = (".onnx", ".xml", ".bin", ".data", ".onnx_data")


def weights(given: argparse.Namespace) -> int:
    if isinstance(given.csv, str) and given.csv.lower().endswith(_NOT_A_CSV):
        raise HarnessError(f"--csv {given.csv} would overwrite a model.", "Give it the name of a .csv file, or none.")
    line = StatusLine(_show)
    try:
        report = weight_report(Path(given.model), given.structure, given.histogram, line.show)
    finally:
        line.clear()
    if given.csv is not None:
        target = report.model.with_name("weight_dist.csv") if given.csv is True else Path(given.csv)
        write_whole(target, as_csv(report), "CSV file")
        print(f"Wrote {shown(target)}.", file=sys.stderr)
    print(as_json(report) if given.json else as_table(report))
    if report.undecodable:
        types = listed(sorted({record["dtype"] for record in report.undecodable}))
        layers = listed(record["layer"] for record in report.undecodable)
        print(f"harness: there is no decoder for {types}, so these layers have no figures: {layers}.", file=sys.stderr)
    return UNUSABLE if report.undecodable else PASS


def _show(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{text}\x1b[K\r", end="", file=sys.stderr, flush=True)
