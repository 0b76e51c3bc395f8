import subprocess
import sys

import pytest

from tests.support import models

SUITE = """
    import atexit
    import os

    def images():
        for index in range(int(os.environ["SAMPLES"])):
            yield np.full((3, 40, 40), index % 251, np.float32), index % 4800

    Suite("net", "model.onnx", evaluation=images, recipes={"same": recipes.Prebuilt("model.onnx")},
          checks=[checks.Accuracy(retain=0.9), checks.Fidelity()])

    @atexit.register
    def print_peak():
        # VmHWM, since ru_maxrss is inherited from the parent.
        with open("/proc/self/status") as status:
            print("peak", next(line.split()[1] for line in status if line.startswith("VmHWM")))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_50000_images_and_their_outputs_need_not_fit_in_memory(project, monkeypatch):
    models.save(project.model, [models.node("Flatten", "x", "y")], {"x": ["n", 3, 40, 40]}, {"y": ["n", 4800]})
    project.write(SUITE)
    peaks = []
    for samples in (1_000, 50_000):
        monkeypatch.setenv("SAMPLES", str(samples))
        command = [sys.executable, "-m", "harness", "refresh", "--accept", "more data"]
        peaks.append(int(subprocess.check_output(command, text=True).partition("peak ")[2].split()[0]) * 1024)
    assert project.baseline("net/same/fidelity")["data"]["samples"] == 50_000
    # The images take 960 MB, and so do the outputs of each of the two models.
    assert peaks[1] - peaks[0] < 50_000_000
