import csv
import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

import harness
from harness import HarnessError, checks
from harness.cli import main
from tests.support import models
from tests.support.models import node
from tests.support.subjects import measure

FIRST = np.array([[0, 0, 0, 1], [-128, 3, 3, 3], [3, 64, 5, 0]], np.int8)


def two_layers(folder, name="first", second=None):
    nodes = [
        node("DequantizeLinear", "q s", "w"),
        node("MatMul", "x w", "h", name),
        node("MatMul", "h f", "y", "second"),
    ]
    weights = {"q": FIRST, "s": np.float32(0.5), "f": np.ones((4, 1), "f") if second is None else second}
    return models.save(folder / "m.onnx", nodes, {"x": ["n", 3]}, {"y": None}, weights)


@pytest.fixture
def weights(capsys):
    return lambda *arguments: (main(["weights", *map(str, arguments)]), *capsys.readouterr())


def test_the_table_and_its_total_by_size(tmp_path, weights):
    assert weights(two_layers(tmp_path)) == (
        0,
        "layer              dtype   shape     numel   sparsity   special     top1   top1 value   bits used\n"
        "first              i8      (3 x 4)      12     33.33%    58.33%   33.33%            0        2.25\n"
        "second             f32     (4 x 1)       4      0.00%         -        -            -           -\n"
        "total (2 layers)                        16     25.00%    58.33%   33.33%                     2.25\n",
        "",
    )


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path):
    command = [sys.executable, "-m", "harness", "weights", two_layers(tmp_path, name="層")]
    assert b"\n\\u5c64 " in subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "cp1252"})


def test_json(tmp_path, weights):
    status, output, _ = weights(two_layers(tmp_path), "--json", "--csv", "--structure", "--histogram")
    first, second = json.loads(output)["layers"]
    wanted = {"layer": "first", "tensor": "q", "dtype": "i8", "shape": [3, 4], "numel": 12, "sparsity": 4 / 12}
    wanted |= {"special_val_ratio": 7 / 12, "top1_val_ratio": 4 / 12, "top1_val": 0, "dead_channels": []}
    assert (status, {key: first[key] for key in wanted}) == (0, wanted)
    assert first["histogram"] == {"-128": 1, "0": 4, "1": 1, "3": 4, "5": 1, "64": 1}
    assert (second["special_val_ratio"], second["top1_val"], second["histogram"]) == (None, None, None)


def test_json_is_valid_where_the_commonest_value_is_nan(tmp_path, weights):
    output = weights(two_layers(tmp_path, second=np.full((4, 1), np.nan, "e")), "--json", "--histogram")[1]
    assert json.loads(output, parse_constant=pytest.fail)["layers"][1]["nan"] == 4


def test_the_csv_goes_beside_the_model_unless_it_is_named(tmp_path, weights):
    two_layers(tmp_path)
    assert (weights(tmp_path, "--csv")[0], weights(tmp_path, "--csv", tmp_path / "new/other.csv")[0]) == (0, 0)
    text = (tmp_path / "weight_dist.csv").read_text()
    header, first, second = text.splitlines()
    assert header.startswith("layer,dtype,w_ndim,shape,numel,sparsity,special_val_ratio,top1_val_ratio,top1_val,")
    assert first.startswith(f"first,i8,2,(3 x 4),12,{4 / 12},{7 / 12},{4 / 12},0,")
    assert second.startswith("second,f32,2,(4 x 1),4,0.0,,,,")
    assert (tmp_path / "new/other.csv").read_text() == text


@pytest.mark.parametrize(
    ("name", "cell"),
    [("=1+1", "'=1+1"), ("@a", "'@a"), (" -2", "' -2"), ('é,"b"', 'é,"b"'), ("\t=\x1b[0m", r"\t=\x1b[0m")],
)
def test_a_layers_name_stays_text(tmp_path, weights, name, cell):
    output = weights(two_layers(tmp_path, name), "--csv")[1]
    with (tmp_path / "weight_dist.csv").open(encoding="utf-8", newline="") as file:
        assert next(csv.DictReader(file))["layer"] == cell
    assert "\x1b" not in output


def test_the_csv_never_replaces_the_model(tmp_path, weights):
    path = two_layers(tmp_path)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="tensors", size_threshold=0)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert [weights(path, "--csv", file)[0] for file in before] == [2, 2]
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_data_frame(tmp_path):
    frame = harness.weight_table(two_layers(tmp_path), structure=True).set_index("layer")
    assert frame.loc["first", "shape"] == (3, 4)
    np.testing.assert_array_equal(frame["special_val_ratio"], [7 / 12, np.nan])
    assert (frame.attrs["totals"]["sparsity"], frame.loc["second", "two_four_ratio"]) == (0.25, 0)


@pytest.mark.parametrize(("element_type", "dtype"), [(onnx.TensorProto.COMPLEX64, "c64"), (99, "unknown type 99")])
def test_a_type_with_no_decoder_is_named_and_fails(tmp_path, weights, element_type, dtype):
    model = onnx.load(path := two_layers(tmp_path))
    model.graph.initializer[2].data_type = element_type
    model.graph.initializer[2].raw_data = bytes(32)
    onnx.save(model, path)
    status, output, errors = weights(path, "--json")
    assert [(row["dtype"], row["numel"], row["sparsity"]) for row in json.loads(output)["layers"]][1] == (
        dtype,
        4,
        None,
    )
    assert (status, dtype in errors, "'second'" in errors) == (2, True, True)
    if dtype == "c64":
        assert "undecoded" in measure(checks.Weights(), path).layers[1]
    else:
        with pytest.raises(HarnessError, match=f"'second' is stored as {dtype}"):
            measure(checks.Weights(), path)


def test_an_undecoded_tensor_is_listed_below_the_table(tmp_path, weights):
    nodes = [models.node("Gather", "x order", "y", name="shuffle", axis=1)]
    path = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 2048]}, {"y": None}, {"order": np.arange(2048)})
    status, output, _ = weights(path)
    assert (status, output.splitlines()[-2].split()) == (0, ["order", "shuffle", "i64", "(2048)", "2,048"])
    assert json.loads(weights(path, "--json")[1])["undecoded"][0]["tensor"] == "order"


@pytest.mark.parametrize(("length", "cause"), [(None, "does not exist"), (1000, "is cut short: it has 1,000 of")])
def test_a_missing_or_cut_bin(tmp_path, weights, length, cause):
    path, binary = models.to_ir(models.DIGITS, tmp_path / "openvino_model.xml"), tmp_path / "openvino_model.bin"
    binary.write_bytes(binary.read_bytes()[:length]) if length else binary.unlink()
    status, output, errors = weights(path.parent, "--csv")
    assert (status, output, len(errors.splitlines())) == (2, "", 2)
    assert f"openvino_model.bin {cause}" in errors
    assert cause in json.loads(weights(path, "--json")[1])["error"]
    assert not (tmp_path / "weight_dist.csv").exists()
