"""Each decoder of an IR against OpenVINO's own `get_data`, or against what the model computes."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import runtimes
from tests.support.counting import assert_counted, assert_structure, records

seeds, sides, tile_sizes = st.integers(0, 2**32), st.integers(1, 13), st.sampled_from([1, 5, 24, 1 << 21])
few = settings(max_examples=20)


def constant(dtype, shape, random):
    """Of random bytes, from few enough that codes repeat."""
    tensor = ov.Tensor(getattr(ov.Type, dtype), list(shape))
    raw = tensor.data.reshape(-1).view(np.uint8)
    # Bytes below 0x78 are no part of a NaN or an infinity in any type, and nor are they with the sign bit.
    choices = [0, 0, 0x80, *(random.integers(0, 0x78, 3) | random.choice([0, 0x80], 3))]
    raw[:] = (
        random.choice(choices, raw.size)
        if dtype not in ("u1", "u2", "u3", "u4", "u6", "i4")
        else random.integers(0, 256, raw.size)
    )
    return ov.op.Constant(tensor)


def decoded(node):
    return node.get_data(dtype=np.float32, copy=True).reshape(list(node.shape))


def saved(folder, weight, transposed=False):
    inputs = weight.get_output_shape(0)[1 if transposed else 0]
    x = ops.parameter([-1, inputs], np.float32, name="x")
    x.output(0).set_names({"x"})
    model = ov.Model([ops.matmul(x, ops.convert(weight, "f32"), False, transposed, name="fc")], [x])
    ov.save_model(model, folder / "m.xml", compress_to_fp16=False)
    return folder / "m.xml"


def as_run(path, inputs):
    return runtimes.OpenVINO().load(path)({"x": np.eye(inputs, dtype=np.float32)})[0]


@pytest.mark.parametrize(
    "dtype",
    [
        "f32",
        "f16",
        "bf16",
        "f8e4m3",
        "f8e5m2",
        "f8e8m0",
        "f4e2m1",
        "nf4",
        "i16",
        "i8",
        "u8",
        "u6",
        "i4",
        "u4",
        "u3",
        "u2",
        "u1",
    ],
)
@few
@given(rows=sides, columns=sides, seed=seeds, tile=tile_sizes, transposed=st.booleans())
def test_every_stored_type(tmp_path_factory, dtype, rows, columns, seed, tile, transposed):
    stored = constant(dtype, (rows, columns), np.random.default_rng(seed))
    [record] = records(saved(tmp_path_factory.mktemp("ir"), stored, transposed), tile)
    values = decoded(stored)
    zeros = values == (2 ** (int(dtype[1:]) - 1) if dtype[0] == "u" else 0)
    assert (record["layer"], record["dtype"], record["shape"]) == ("fc", dtype, (rows, columns))
    assert_counted(record, values, zeros, has_histogram=dtype != "f32")
    assert_structure(record, zeros.T if transposed else zeros)
    assert record["magnitude"] == pytest.approx(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["u8", "i8", "u4", "i4", "u2", "u1"])
@given(
    shape=st.tuples(sides, st.integers(1, 3), st.sampled_from([1, 3, 4, 8, 16, 1032])),
    varies=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    seed=seeds,
    tile=st.sampled_from([50, 600, 1 << 21]),
)
@settings(max_examples=30)
def test_zero_points_for_the_tensor_a_row_a_group_or_a_column(tmp_path_factory, dtype, shape, varies, seed, tile):
    random, spread = (
        np.random.default_rng(seed),
        [size if vary else 1 for size, vary in zip(shape, varies, strict=True)],
    )
    codes, points = constant(dtype, shape, random), constant(dtype, spread, random)
    scales = random.choice([-0.5, 2], (shape[0], 1, 1)).astype(np.float16)
    weight = ops.multiply(ops.subtract(ops.convert(codes, "f16"), ops.convert(points, "f16")), scales)
    [record] = records(saved(tmp_path_factory.mktemp("ir"), ops.reshape(weight, [shape[0], -1], False), True), tile)
    zeros = decoded(codes) == decoded(points)
    assert_counted(record, decoded(codes), zeros)
    assert_structure(record, zeros.reshape(shape[0], -1).T)
    assert record["magnitude"] == pytest.approx(np.sqrt(np.mean(np.square(scales, dtype=np.float64))))


@pytest.mark.parametrize("points", [[2.5, 3], [-1, 3], [19, 3]])
def test_a_zero_point_that_no_code_can_equal(tmp_path, points):
    codes = ov.op.Constant(ov.Type.u4, ov.Shape([2, 4]), [3, 2, 15, 3] * 2)
    [record] = records(saved(tmp_path, ops.subtract(ops.convert(codes, "f32"), np.array(points, "f")[:, None])))
    assert record["sparsity"] == 0.25


def test_an_unsigned_tensor_that_is_only_scaled_has_its_zero_at_0(tmp_path):
    codes = ov.op.Constant(ov.Type.u4, ov.Shape([2, 2]), [0, 8, 8, 8])
    for weight in (
        ops.multiply(ops.convert(codes, "f32"), np.float32(2)),
        ops.multiply(np.float32(2), ops.convert(codes, "f32")),
    ):
        [record] = records(saved(tmp_path, weight))
        assert (record["dtype"], record["sparsity"], record["magnitude"]) == ("u4", 0.25, 2)


@few
@given(rows=sides, columns=sides, seed=seeds, tile=tile_sizes)
def test_a_codebook(tmp_path_factory, rows, columns, seed, tile):
    random = np.random.default_rng(seed)
    codes, book = constant("u4", (rows, columns), random), random.choice([-2, -0.5, 0, 1, 3], 16).astype(np.float16)
    weight = ops.multiply(ops.gather(ops.convert(book, "f32"), ops.convert(codes, "u8"), 0), np.float32(0.5))
    path = saved(tmp_path_factory.mktemp("ir"), weight)
    [record] = records(path, tile)
    assert record["dtype"] == "u4"
    assert_counted(record, decoded(codes), as_run(path, rows) == 0)


@few
@given(rows=sides, columns=sides, seed=seeds, tile=tile_sizes, levels=st.sampled_from([15, 16, 255, 256]))
def test_floats_behind_fake_quantize(tmp_path_factory, rows, columns, seed, tile, levels):
    random = np.random.default_rng(seed)
    step, point = random.choice([0.25, 0.5], columns).astype("f"), random.integers(0, levels, columns)
    low, high = (-point * step).astype("f"), ((levels - 1 - point) * step).astype("f")
    floats = (random.integers(-6, 7, (rows, columns)) * 0.25 + 0.01).astype("f")
    path = saved(tmp_path_factory.mktemp("ir"), ops.fake_quantize(floats, low, high, low, high, levels))
    [record] = records(path, tile)
    codes = np.rint(as_run(path, rows) / step) + point
    assert record["dtype"] == ("u4" if levels <= 16 else "u8")
    assert_counted(record, codes, codes == point)
    assert (record["low_end_ratio"], record["high_end_ratio"]) == (np.mean(codes == 0), np.mean(codes == levels - 1))


def test_a_fake_quantize_with_no_code_for_zero_and_one_with_no_width(tmp_path):
    low, high = np.array([-1, 0], "f"), np.array([1, 0], "f")
    [record] = records(
        saved(tmp_path, ops.fake_quantize(np.array([[0, 0], [0.001, 5]], "f"), low, high, low, high, 256))
    )
    assert (record["sparsity"], record["dead_channels"], record["zero_scales"]) == (0.5, [1], 1)


@pytest.mark.parametrize("dtype", ["f8e4m3", "f8e5m2"])
def test_floats_behind_fake_convert(tmp_path, dtype):
    floats = (np.random.default_rng(0).normal(size=(9, 7)) ** 9).astype("f")
    path = saved(tmp_path, ops.fake_convert(floats, np.float32(4), destination_type=dtype))
    [record], result = records(path), as_run(path, 9)
    assert (record["dtype"], record["magnitude"]) == (dtype, 0.25)
    assert_counted(record, result * 4, result == 0)


def test_constants_that_share_their_bytes_and_hide_in_an_if(tmp_path):
    def body(name):
        inner = ops.parameter([1, 2], np.float32)
        result = ops.result(ops.matmul(inner, np.array([[0, 1], [2, 3]], "f"), False, False, name=name))
        return ov.Model([result], [inner]), inner, result

    x, which = ops.parameter([1, 2], np.float32), ops.parameter([], bool)
    (then, then_in, then_out), (other, other_in, other_out) = body("then"), body("else")
    choice = ops.if_op(which.output(0))
    choice.set_then_body(then)
    choice.set_else_body(other)
    choice.set_input(x.output(0), then_in, other_in)
    ov.save_model(
        ov.Model([choice.set_output(then_out, other_out)], [x, which]), tmp_path / "m.xml", compress_to_fp16=False
    )
    assert (tmp_path / "m.bin").stat().st_size == 16
    assert [(record["layer"], record["sparsity"]) for record in records(tmp_path / "m.xml")] == [
        ("then", 0.25),
        ("else", 0.25),
    ]


def test_the_channels_of_a_grouped_convolution(tmp_path):
    kernel, x = np.ones((2, 3, 4, 1, 1), "f"), ops.parameter([1, 8, 2, 2], np.float32)
    kernel[1, 1], kernel[:, :, :2] = 0, 0
    model = ov.Model([ops.group_convolution(x, kernel, [1, 1], [0, 0], [0, 0], [1, 1])], [x])
    ov.save_model(model, tmp_path / "m.xml")
    [record] = records(tmp_path / "m.xml")
    assert (record["dead_channels"], record["two_four_ratio"]) == ([4], 1)
