"""Expected figures are worked out by hand, or by a naive simulation."""

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto

from harness import HarnessError, checks
from tests.support import models
from tests.support.models import node
from tests.support.subjects import measure


def peak(path, check=None, **arguments):
    return measure(check or checks.Memory(), path, **arguments).metrics["peak_activation_bytes"]


def test_the_digits_model():
    observed = measure(checks.Memory(), models.DIGITS)
    assert observed.metrics == {
        "file_bytes": models.DIGITS.stat().st_size,
        "weight_bytes": 4 * (144 + 16 + 4608 + 32 + 5120 + 10),
        "peak_activation_bytes": 2 * 4 * 32 * 8 * 8,
    }
    assert observed.breakdown["peak_activation_bytes"] == {"conv2": 8192, "relu2": 8192}
    assert observed.groups["peak_activation_bytes"] == {"Conv f32 [1, 32, 8, 8]": 8192, "Relu f32 [1, 32, 8, 8]": 8192}
    assert observed.breakdown["weight_bytes"]["fc"] == 4 * 5130


def test_external_data_and_the_bin_of_an_ir_count(tmp_path):
    onnx.save(onnx.load(models.DIGITS), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    models.to_ir(models.DIGITS, tmp_path / "m.xml")
    # With a free batch, the IR reshapes conv2's bias as it runs: 32 floats more.
    for names, bias in ((("m.onnx", "m.data"), 0), (("m.xml", "m.bin"), 128)):
        metrics = measure(checks.Memory(), tmp_path / names[0]).metrics
        assert metrics["file_bytes"] == sum((tmp_path / name).stat().st_size for name in names)
        assert metrics["peak_activation_bytes"] == 16384 + bias
    assert metrics["weight_bytes"] == (tmp_path / "m.bin").stat().st_size


@st.composite
def graphs(draw):
    """Nodes that join earlier tensors, or split one in two. Some feed nothing, and several tensors are outputs."""
    sizes, nodes = {"x": 2}, []
    for index in range(draw(st.integers(1, 12))):
        reads = draw(st.lists(st.sampled_from(sorted(sizes)), min_size=1, max_size=3))
        total = sum(map(sizes.get, reads))
        halves = len(reads) == 1 and total % 2 == 0
        written = {f"t{index}a": total // 2, f"t{index}b": total // 2} if halves else {f"t{index}": total}
        sizes |= written
        nodes.append((reads, list(written)))
    outputs = draw(st.lists(st.sampled_from(sorted(sizes.keys() - {"x"})), min_size=1, max_size=3, unique=True))
    return nodes, sizes, outputs


def simulated(nodes, sizes, outputs):
    """Compute each output on demand, and after each node drop what no later node will read."""
    order = []

    def compute(tensor):
        for entry in nodes:
            if tensor in entry[1] and entry not in order:
                for name in entry[0]:
                    compute(name)
                order.append(entry)

    for name in outputs:
        compute(name)
    held, most = set(), 0
    for step, (_, written) in enumerate(order, 1):
        held.update(written)
        most = max(most, 4 * sum(map(sizes.get, held)))
        held &= {*outputs, *(name for reads, _ in order[step:] for name in reads)}
    return most


@pytest.mark.slow
@given(graphs(), st.randoms())
def test_random_graphs_against_a_simulation_under_any_names_and_order(tmp_path_factory, graph, random):
    nodes, sizes, outputs = graph
    names = dict(zip(sizes, (f"v{number}" for number in random.sample(range(99), len(sizes))), strict=True))
    waiting, ready, made = list(nodes), {"x"}, []
    while waiting:
        reads, written = entry = random.choice([entry for entry in waiting if ready.issuperset(entry[0])])
        op, more = ("Split", {"num_outputs": 2}) if len(written) == 2 else ("Concat", {})
        made.append(node(op, " ".join(map(names.get, reads)), " ".join(map(names.get, written)), axis=1, **more))
        waiting.remove(entry)
        ready.update(written)
    path = tmp_path_factory.mktemp("g") / "m.onnx"
    models.save(path, made, {names["x"]: ["n", 2]}, {names[name]: None for name in outputs})
    assert peak(path) == simulated(nodes, sizes, outputs)


def test_the_order_of_independent_nodes_in_the_file_does_not_matter(tmp_path):
    def branch(name):
        return [node("Concat", "x x x x", f"{name}1", axis=1), node("ReduceSum", f"{name}1", f"{name}2")]

    (a1, a2), (b1, b2), join = branch("a"), branch("b"), node("Add", "a2 b2", "y")
    for order in ([a1, a2, b1, b2, join], [b1, a1, a2, b2, join]):
        assert peak(models.save(tmp_path / "m.onnx", order, {"x": [1, 10]}, {"y": None})) == 160 + 4 + 4


def test_free_dimensions_come_from_the_option_or_the_data_and_are_never_guessed(tmp_path):
    path = models.save(tmp_path / "m.onnx", [node("Relu", "x", "y")], {"x": ["n", "length"]}, {"y": None})
    assert peak(path, checks.Memory(input_shapes={"x": (2, 7)})) == 56
    assert peak(path, evaluation=[np.ones(5), np.ones(5)]) == 20
    with pytest.raises(HarnessError, match=r"'x'.*has free dimensions"):
        peak(path)
    with pytest.raises(HarnessError, match="names 'xs', but no input of the model has that name"):
        peak(path, checks.Memory(input_shapes={"xs": (2, 7)}))


@pytest.mark.parametrize("as_ir", [False, True])
def test_a_shape_that_inference_cannot_find_comes_from_a_run(tmp_path, as_ir):
    path = models.save(
        tmp_path / "m.onnx", [node("NonZero", "x", "y")], {"x": ["n", 5]}, {"y": (TensorProto.INT64, None)}
    )
    path = models.to_ir(path, tmp_path / "m.xml") if as_ir else path
    assert peak(path, evaluation=[np.array([1, 0, 1, 1, 0])]) == 2 * 3 * 8


def test_an_exporters_stale_shapes_are_not_believed(tmp_path):
    path = models.save(tmp_path / "m.onnx", [node("Relu", "x", "y")], {"x": ["n", 5]}, {"y": [64, 5]})
    assert peak(path) == 20


def branch(name, copies):
    nodes = [
        node("Concat", "x " * copies, f"{name}_wide", name, axis=1),
        node("ReduceSum", f"{name}_wide axes", f"{name}_y"),
    ]
    return models.graph(nodes, {}, {f"{name}_y": [1, 1]}, {"axes": np.array([1])})


@pytest.mark.parametrize("as_ir", [False, True])
def test_the_larger_branch_of_an_if_counts(tmp_path, as_ir):
    nodes = [node("If", "flag", "y", then_branch=branch("small", 2), else_branch=branch("large", 5))]
    path = models.save(tmp_path / "m.onnx", nodes, {"x": [1, 10], "flag": (TensorProto.BOOL, [])}, {"y": None})
    observed = measure(checks.Memory(), models.to_ir(path, tmp_path / "m.xml") if as_ir else path)
    assert observed.metrics["peak_activation_bytes"] == 200 + 4
    assert observed.groups["peak_activation_bytes"]["Concat f32 [1, 50]"] == 200


def test_a_loop_counts_with_its_largest_turn(tmp_path):
    flags = {"i": (TensorProto.INT64, []), "go": (TensorProto.BOOL, [])}
    steps = [node("Identity", "go", "again"), node("Concat", "v v", "wide", axis=1), node("Neg", "wide", "next")]
    body = models.graph(steps, {**flags, "v": [1, None]}, {"again": flags["go"], "next": [1, None]})
    weights = {"turns": np.int64(3), "yes": np.bool_(True)}
    loop = [node("Loop", "turns yes x", "y", body=body)]
    # In the third turn `wide` and `next` have 80 floats each, as has the loop's own output.
    assert peak(models.save(tmp_path / "m.onnx", loop, {"x": [1, 10]}, {"y": None}, weights)) == 3 * 320 + 1


@pytest.mark.parametrize("by_a_run", [False, True])
@pytest.mark.parametrize(("dtype", "expected"), [("INT4", 3), ("FLOAT8E4M3FN", 5), ("FLOAT8E5M2", 5), ("BFLOAT16", 10)])
def test_small_types_have_their_true_sizes(tmp_path, dtype, expected, by_a_run):
    code = getattr(TensorProto, dtype)
    # Shape inference does not know ONNX Runtime's own operators.
    first = node("Gelu", "x", "g", domain="com.microsoft") if by_a_run else node("Relu", "x", "g")
    last = node("QuantizeLinear", "g s", "y", output_dtype=code) if dtype == "INT4" else node("Cast", "g", "y", to=code)
    path = models.save(tmp_path / "m.onnx", [first, last], {"x": ["n", 5]}, {"y": (code, None)}, {"s": np.float32(1)})
    assert peak(path) == 20 + expected


def test_a_matmul_of_four_bit_weights(tmp_path):
    nodes = [node("MatMulNBits", "x w s", "y", domain="com.microsoft", K=32, N=8, bits=4, block_size=32)]
    weights = {"w": np.zeros((8, 1, 16), np.uint8), "s": np.ones((8, 1), np.float16)}
    ports = {"x": (TensorProto.FLOAT16, ["n", 32])}, {"y": (TensorProto.FLOAT16, None)}
    assert peak(models.save(tmp_path / "m.onnx", nodes, *ports, weights)) == 2 * 8


@pytest.mark.parametrize(("text", "count"), [("64 MiB", 64 << 20), ("1.5GB", 15 * 10**8), ("2 kib", 2048), (7, 7)])
def test_a_budget_is_read_as_bytes(text, count):
    assert measure(checks.Memory(max_weights=text), models.DIGITS).tolerances["weight_bytes"].limit == count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"max_peak": wrong}, "64 MiB") for wrong in ("64", "64 M", "1,5 GB", "-1 B", 0, 0.5, True)),
        ({"max_file": {"int8": "big"}}, "max_file['int8'] is 'big'"),
        ({"traces": "trace.json"}, "Give a dict"),
        ({"traces": {"original": 3}}, "Give a path"),
        ({"resident": "yes"}, "True or False"),
    ],
)
def test_wrong_declarations(options, message):
    with pytest.raises(HarnessError) as caught:
        checks.Memory(**options)
    assert message in str(caught.value)
