"""The memory and time that `harness memory` takes for a trace of 1 GB.

    python -m benchmarks.traces

It needs Linux and 1 GB of temporary disk, and exits with 1 if a target is missed.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.support.traces import LIVES, chain, lines, section

TRACE_BYTES = 10**9
TARGET_BYTES = 300 * 10**6
PEAK = 4096 + 4096 + 8192
# The command reads its own high-water mark as it ends, since ru_maxrss would start at this process's.
COMMAND = """
import sys
from harness.cli import main
status = main(sys.argv[1:])
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0], file=sys.stderr)
sys.exit(status)
"""


def many_runs(number: int) -> list[str]:
    return section(number, f"device_1_static activations_{number}", LIVES)


def one_long_run(number: int) -> list[str]:
    return lines(
        1, {name: (size, 4 * number + first, 4 * number + last) for name, (size, first, last) in LIVES.items()}
    )


def measured(folder: Path, part: Callable[[int], list[str]]) -> tuple[int, int, float]:
    with (folder / "trace.json").open("w") as file:
        written, number = file.write("[\n"), 0
        while written < TRACE_BYTES:
            written += file.write("".join(f"  {line},\n" for line in part(number)))
            number += 1
        file.write("]\n")
    arguments = ["memory", "--json", "--path", folder / "trace.json", "--mpath", chain(folder / "model.onnx")]
    start = time.perf_counter()
    run = subprocess.run([sys.executable, "-c", COMMAND, *arguments], capture_output=True, text=True, check=True)
    return json.loads(run.stdout)["peak_activation_bytes"], 1024 * int(run.stderr), time.perf_counter() - start


def main() -> int:
    missed = False
    for part in (many_runs, one_long_run):
        with tempfile.TemporaryDirectory() as folder:
            peak, resident, seconds = measured(Path(folder), part)
        met = peak == PEAK and resident < TARGET_BYTES
        missed |= not met
        name = part.__name__.replace("_", " ")
        print(f"{'met   ' if met else 'MISSED'} {name}: {resident / 1e6:.0f} MB, {seconds:.0f} s, peak {peak:,} bytes")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
