import json

import numpy as np
import pytest
from onnx import TensorProto

from harness.cli import main
from tests.support import models
from tests.support.models import node
from tests.support.traces import chain, lines, trace


@pytest.fixture
def memory(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    chain(tmp_path / "m.onnx")
    (tmp_path / "trace.json").write_text(trace(["nonsense"], lines(1, {"odd\\u001b[0m": (4, 2, 2)})))
    ports = {"a": ["n", "length"], "b:0": ["n", "length"]}
    models.save(tmp_path / "free.onnx", [node("Concat", "a b:0", "y", axis=1)], ports, {"y": None})

    def run(*arguments):
        status = main(["memory", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def test_the_table(memory):
    status, out, _ = memory(models.DIGITS)
    words = [" ".join(line.split()) for line in out.splitlines()]
    assert (status, words[2]) == (0, "peak activations 16 KiB 16,384 bytes")
    assert words[6:] == [
        "Alive at the peak, which is at relu2:",
        "op type dtype shape count bytes bytes/element share tensors",
        "Conv f32 [1, 32, 8, 8] 1 8,192 4 50.0% c2",
        "Relu f32 [1, 32, 8, 8] 1 8,192 4 50.0% r2",
        "total 2 16,384",
        "",
        "Tensors by op type: Conv 1, Relu 1",
    ]


def test_json_groups_tensors_that_are_alike(memory, tmp_path):
    nodes = [node("Neg", f"t{index}", f"t{index + 1}") for index in range(5)]
    nodes.append(node("QuantizeLinear", "t5 s", "y", output_dtype=TensorProto.INT4))
    ports = {"t0": ["n", 10]}, {"y": (TensorProto.INT4, None)}
    path = models.save(tmp_path / "q.onnx", nodes, *ports, {"s": np.float32(1)})
    document = json.loads(memory(path, "--json", "--all")[1])
    figures = [document[key] for key in ("peak_activation_bytes", "weight_bytes", "file_bytes", "total_bytes")]
    assert (figures, document["op_types"]) == ([80, 4, path.stat().st_size, 205], {"Neg": 5, "QuantizeLinear": 1})
    assert [list(group.values()) for group in document["activations"]] == [
        ["Neg", "f32", [1, 10], 5, 200, 4, 200 / 205, ["t1", "t2", "t3", "t4", "t5"]],
        ["QuantizeLinear", "i4", [1, 10], 1, 5, 0.5, 5 / 205, ["y"]],
    ]
    assert "t1, t2, t3 and 2 more" in memory(path, "--all")[1]
    assert "t1, t2, t3, t4, t5" in memory(path, "--all", "-v")[1]


@pytest.mark.parametrize(
    "flags",
    [
        ["--input_shapes", "a=2,3 b:0=2,5"],
        ["--input-shapes", "a=2x3", "--input-shapes", "b:0=[2, 5]"],
        ["--input-shapes", "a=2,0 b:0=2,8"],
    ],
)
def test_input_shapes(memory, flags):
    assert json.loads(memory("free.onnx", "--json", *flags)[1])["peak_activation_bytes"] == 64


def test_a_trace(memory):
    status, out, err = memory("--path", "trace.json", "--mpath", "m.onnx")
    assert (status, "16,388 bytes" in out, "\x1b" in out + err) == (0, True, False)
    assert "unknown unknown unknown 1 4 unknown" in " ".join(out.split())
    assert "1 line of trace.json could not be read, starting with line 11" in err
    document = json.loads(memory("m.onnx", "--path", "trace.json", "--json")[1])
    assert (document["unreadable_lines"], document["unmatched_names"]) == (1, ["odd\x1b[0m"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No model is given"),
        (["--path", "trace.json"], "No model is given"),
        (["m.onnx", "--mpath", "m.onnx"], "Two models"),
        (["trace.json"], "A trace goes after --path"),
        (["m.onnx", "--path", "none.json"], "none.json does not exist"),
        (["m.onnx", "--path", "."], "cannot be read"),
        (["free.onnx"], '--input-shapes "a=1,128 b:0=1,128"'),
        (["free.onnx", "--input-shapes", "a=1,-2"], "cannot use 'a=1,-2'"),
        (["free.onnx", "--input-shapes", "a=1,2 a=1,3"], "'a' twice"),
        (["free.onnx", "--input-shapes", "b=1,2"], "no input of the model"),
        (["free.onnx", "--input-shapes", "a=1,2 b:0=3,2"], "had to run"),
        (["m.onnx", "--input-shapes", "x=1,5"], "it takes [?, 1024]"),
    ],
)
def test_calls_that_cannot_be_used(memory, arguments, message):
    status, out, err = memory(*arguments)
    assert (status, out) == (2, "")
    assert message in err
