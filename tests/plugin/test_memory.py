"""The memory check in real pytest runs."""

import numpy as np
import pytest

from harness import checks
from tests.support import models
from tests.support.models import node
from tests.support.subjects import measure
from tests.support.traces import LIVES, chain, trace

SHIPPED = '{"shipped": recipes.Prebuilt("shipped.onnx")}'


def padded(path, extra):
    """Whatever `extra` is, the file has the same size and the weights the same bytes."""
    nodes = [node("Relu", "x", "a", "act"), node("Pad", "a pads", "p", "widen"), node("ReduceSum", "p", "y", "sum")]
    models.save(path, nodes, {"x": ["n", 1000]}, {"y": None}, {"pads": np.array([0, 0, 0, extra])})


def words(message):
    return [" ".join(line.split()) for line in message.splitlines()]


def test_five_percent_in_activations_alone_fails_and_names_the_node_and_its_group(project):
    project.suite(evaluation="None", checks="[checks.Memory()]")
    padded(project.model, 0)
    project.record()
    padded(project.model, 100)
    message = words(project.gate().only_failure())
    assert "peak_activation_bytes 7.812 KiB 8.203 KiB +160 B +400 B (+5%) <- regressed" in message
    start = message.index("Where peak_activation_bytes grew:")
    assert message[start + 1 : start + 7] == [
        "layer baseline observed",
        "widen 3.906 KiB 4.297 KiB",
        "",
        "group baseline observed",
        "Pad f32 [1, 1100] - 4.297 KiB",
        "",
    ]

    padded(project.model, -100)
    assert "improved" in project.gate().output
    project.record()
    assert project.baseline("net/original/memory")["groups"]["peak_activation_bytes"]["Pad f32 [1, 900]"] == 3600


def test_dropping_the_shapes_is_no_improvement(project):
    project.suite(checks='[checks.Memory(input_shapes={"image": (8, 1, 8, 8)})]')
    project.record()
    project.suite(checks="[checks.Memory()]")
    assert "with inputs of [8, 1, 8, 8], and now with a batch of 1" in project.refresh().only_failure()


def test_no_refresh_lifts_a_budget_and_raising_one_needs_a_reason(project):
    def declare(budget):
        project.suite(recipes=SHIPPED, checks=f"[checks.Memory(max_peak={budget})]")

    declare('{"shipped": 16383}')
    message = project.refresh(accept="please", allow_worse=True).only_failure()
    assert "peak_activation_bytes is 16 KiB, and the suite asks for at most 15.999 KiB" in message
    assert {"conv2 8 KiB", "Relu f32 [1, 32, 8, 8] 8 KiB"} < set(words(message))
    assert list(project.files()) == ["net/original/memory.json"]

    declare('{"shipped": "16 KiB"}')
    project.record()
    declare('{"shipped": "1 MiB"}')
    assert "`limit` of peak_activation_bytes went from 16 KiB to 1 MiB" in project.refresh().only_failure()
    declare('{"shiped": "16 KiB"}')
    assert "Did you mean 'shipped'?" in project.gate().output


def test_a_trace_is_gated_where_the_model_cannot_run(project):
    chain(project.model, first="OnlyOnAGpu")
    project.suite(evaluation="None", checks='[checks.Memory(traces={"original": "gpu.json"})]')
    (project.path / "gpu.json").write_text(trace())
    project.record()
    assert project.baseline("net/original/memory")["metrics"]["traced_peak_bytes"] == 16384

    (project.path / "gpu.json").write_text(trace(lives={**LIVES, "b": (5120, 1, 2)}))
    assert "Neg(b) 4 KiB 5 KiB" in words(project.gate().only_failure())
    (project.path / "gpu.json").write_text(trace().replace('"dur":8192', '"dur":81?2'))
    assert "2 lines of gpu.json could not be read" in project.refresh().only_failure()


def test_a_trace_does_not_stand_in_for_a_graph_that_can_be_measured(tmp_path):
    (tmp_path / "t.json").write_text(trace(lives={"a": (4096, 0, 1)}))
    metrics = measure(checks.Memory(traces={"original": tmp_path / "t.json"}), chain(tmp_path / "m.onnx")).metrics
    assert (metrics["peak_activation_bytes"], metrics["traced_peak_bytes"]) == (16384, 4096)


HUNGRY = """
class Hungry:
    name, formats = "hungry", ("onnx",)

    def load(self, path):
        held = np.ones({mebibytes} << 20, np.uint8)
        return lambda feed: [held[:1]]
"""


@pytest.mark.slow
def test_resident_memory_sees_what_no_graph_shows(project):
    def declare(mebibytes):
        project.suite(
            HUNGRY.format(mebibytes=mebibytes), checks="[checks.Memory(resident=True)]", runtimes="[Hungry()]"
        )

    declare(100)
    project.record()
    assert project.baseline("net/original/memory.hungry")["metrics"]["resident_bytes"] >> 20 in range(95, 105)
    declare(130)
    assert "resident_bytes" in next(line for line in words(project.gate().only_failure()) if "<- regressed" in line)
    declare("1 // 0")
    assert "ZeroDivisionError" in project.gate().only_failure()


@pytest.mark.slow
def test_resident_memory_is_the_models_and_not_the_parents_or_the_libraries(tmp_path):
    nodes = [node("Expand", "x shape", "wide"), node("ReduceSum", "wide", "y")]
    path = models.save(tmp_path / "m.onnx", nodes, {"x": [1]}, {"y": None}, {"shape": np.array([16 << 20])})
    # 64 MiB of activations. The arena may hold them twice.
    assert measure(checks.Memory(resident=True), path).metrics["resident_bytes"] >> 20 in range(64, 160)
