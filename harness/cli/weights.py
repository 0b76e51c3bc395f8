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
from harness.models.file import FORMATS
from harness.report.weights import as_csv, as_json, as_table


def weights(given: argparse.Namespace) -> int:
    line = StatusLine(_show)
    try:
        report = weight_report(Path(given.model), given.structure, given.histogram, line.show)
    finally:
        line.clear()
    if given.csv is not None:
        target = report.model.path.with_name("weight_dist.csv") if given.csv is True else Path(given.csv)
        if target.suffix.lower() in FORMATS or target.resolve() in {path.resolve() for path in report.model.files}:
            raise HarnessError(f"--csv {shown(target)} would overwrite a model.", "Name a .csv file, or none.")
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
