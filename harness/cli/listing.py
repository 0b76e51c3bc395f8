"""`harness list`."""

import argparse
import io
import json
import sys
from contextlib import redirect_stdout
from typing import Any

import pytest

from harness.cli.session import run_pytest, stdout_to_stderr
from harness.cli.status import PASS
from harness.plugin.run import RUN, argument_for
from harness.report.table import table


def list_cases(given: argparse.Namespace) -> int:
    with stdout_to_stderr(), redirect_stdout(io.StringIO()) as output:
        status, observer = run_pytest(["--harness-check", "--collect-only", "-qq", *given.for_pytest])
    if status != PASS:
        print(output.getvalue().strip(), file=sys.stderr)
    cases = [_case(item) for item in observer.items] if status == PASS else []
    if given.json:
        print(json.dumps({"exit_status": status, "cases": cases}, indent=2))
    elif cases:
        rows = [(case["id"], case["state"], case["baseline"] or "") for case in cases]
        print("\n".join(table([("test", "baseline", ""), *rows])))
    return status


def _case(item: pytest.Item) -> dict[str, Any]:
    run = item.config.stash[RUN]
    orphans = getattr(item, "files", None)
    path = orphans[0] if orphans else run.store.find(run.key_of(item))
    return {
        "id": argument_for(item),
        **dict.fromkeys(("suite", "recipe", "check", "runtime")),
        **getattr(item, "parts", {}),
        "state": "orphaned" if orphans else "recorded" if path else "missing",
        "baseline": path.relative_to(item.config.rootpath).as_posix() if path else None,
    }
