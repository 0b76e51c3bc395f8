"""A Hypothesis strategy for small valid graphs, and the property that every recipe must have on them."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from harness import HarnessError, recipes
from harness.runtimes import OpenVINO
from tests.support import models
from tests.support.ordinary_graphs import has_exact_int8_kernels, measure_worst_ratio
from tests.support.recipes import build, normal

# Each recipe, and the least ratio in dB that it must keep. Honest rounding of these graphs stays above that.
RECIPES = [
    (recipes.Static(), 12),
    (recipes.Static(per_channel=True), 12),
    (recipes.Static(per_channel=True, enable_subgraph=True), 12),
    (recipes.Static(per_channel=True, activation_type="qint8"), 12),
    (recipes.Static(per_channel=True, quant_format="qoperator"), 12),
    (recipes.Static(per_channel=True, weight_type="quint8"), 12),
    (recipes.Dynamic(), 15),
    (recipes.Dynamic(per_channel=True), 15),
    (recipes.WeightOnly(bits=8, block_size=16), 20),
    (recipes.Fp16(), 35),
    (recipes.Static(activation_type="quint16", calibration_method="percentile"), 12),
    (recipes.Dynamic(enable_subgraph=True), 15),
    (recipes.Fp8(scale="auto", skip=[]), 8),
    (recipes.Prune(sparsity=0.05), 12),
    (recipes.Nncf(), 10),
    (recipes.NncfWeights(), 20),
]
BATCH = 4
# The size of the free dimensions in the calibration data, and the other size at which the result is tried.
SIZES = (6, 9)
VOCABULARY = 8


class RandomModel(NamedTuple):
    """A model whose input `x` is [batch, channels], and then some free dimensions. It may have `on` and `ids` too."""

    proto: onnx.ModelProto
    channels: int
    free_axes: int
    dtype: str

    def __repr__(self):
        return onnx.printer.to_text(without_weights(self.proto))

    def draw_feeds(self, size, count):
        shape = (BATCH, self.channels, *[size] * self.free_axes)
        names = {value.name for value in self.proto.graph.input}
        feeds = []
        for seed in range(count):
            feed = {
                "x": normal(seed, *shape).astype(self.dtype),
                "on": np.array(seed % 2 == 0),
                "ids": (np.arange(BATCH) * 3 + seed) % VOCABULARY,
            }
            feeds.append({name: values for name, values in feed.items() if name in names})
        return feeds


def without_weights(proto):
    copy = onnx.ModelProto()
    copy.CopyFrom(proto)
    copy.graph.input.extend(helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in copy.graph.initializer)
    del copy.graph.initializer[:]
    return copy


class GraphWriter:
    """A chain of nodes that grows step by step. Its last tensor is [batch, channels], and then `free_axes` others."""

    def __init__(self, draw, channels, free_axes, dtype, opset):
        self.draw, self.channels, self.free_axes, self.dtype, self.opset = draw, channels, free_axes, dtype, opset
        self.inputs = {"x": (helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [BATCH, channels, *"hw"[:free_axes]])}
        self.last = "x"
        self.nodes, self.weights = [], {}
        self.name_count = 0

    def choose(self, *options):
        return self.draw(st.sampled_from(options))

    def make_name(self, stem):
        self.name_count += 1
        return f"{stem}{self.name_count}"

    def constant(self, values, dtype=None):
        name = self.make_name("k")
        self.weights[name] = np.asarray(values, dtype or self.dtype)
        return name

    def weight(self, *shape, inputs=1):
        """A new tensor, or one of this shape that an earlier node has."""
        earlier = [name for name, values in self.weights.items() if name[0] == "w" and values.shape == shape]
        if earlier and self.choose(False, True):
            return earlier[-1]
        name = self.make_name("w")
        values = np.random.default_rng(self.name_count).normal(size=shape) / np.sqrt(inputs)
        self.weights[name] = np.asarray(values, self.dtype)
        return name

    def layer_weight(self, *shape, inputs):
        """A weight in one of the forms that exporters write: stored, in a Constant node, passed on or transposed."""
        form = self.choose("stored", "stored", "stored", "Constant", "Identity", "Transpose")
        if form == "stored":
            return self.weight(*shape, inputs=inputs)
        last = self.last
        if form == "Constant":
            values = np.random.default_rng(self.name_count).normal(size=shape) / np.sqrt(inputs)
            name = self.add(form, value=numpy_helper.from_array(values.astype(self.dtype)))
        else:
            name = self.add(form, self.weight(*shape[:: -1 if form == "Transpose" else 1], inputs=inputs))
        self.last = last
        return name

    def add(self, op, *inputs, **attributes):
        self.last = self.make_name(op.lower())
        self.nodes.append(helper.make_node(op, inputs, [self.last], **attributes))
        return self.last

    def step(self):
        steps = [self.layer, self.activation, self.arithmetic, self.residual, self.concat, self.choice]
        steps += [self.normalize, self.gate, self.embed, self.loop]
        if self.free_axes:
            steps += [self.pool, self.pad, self.flatten]
        # Before this opset, a Resize cannot leave out its inputs.
        if self.free_axes and self.opset >= 13:
            steps.append(self.resize)
        if self.free_axes == 1:
            steps += [self.attend, self.recur]
        self.choose(*steps)()

    def layer(self, channels=None):
        channels = channels or self.choose(4, 8)
        write_layer = self.choose(self.convolve if self.free_axes else self.gemm, self.matmul)
        write_layer(channels)
        self.channels = channels

    def gemm(self, channels):
        is_transposed = self.choose(0, 1)
        weight = self.layer_weight(*(self.channels, channels)[:: -1 if is_transposed else 1], inputs=self.channels)
        bias_shape = self.choose(None, (channels,), (1, channels), (), (1,), (BATCH, 1))
        bias = [] if bias_shape is None else [self.weight(*bias_shape)]
        factors = {"alpha": self.choose(1.0, 1.0, 0.5), "beta": self.choose(1.0, 1.0, 2.0, 0.0)}
        has_transposed_input = self.choose(0, 0, 0, 1)
        if has_transposed_input:
            self.add("Transpose", self.last)
        self.add("Gemm", self.last, weight, *bias, transA=has_transposed_input, transB=is_transposed, **factors)

    def matmul(self, channels):
        if self.free_axes == 1 and self.choose(False, True):
            self.add("MatMul", self.layer_weight(channels, self.channels, inputs=self.channels), self.last)
            return
        axes = list(range(2, 2 + self.free_axes))
        if axes:
            self.add("Transpose", self.last, perm=[0, *axes, 1])
        self.add("MatMul", self.last, self.layer_weight(self.channels, channels, inputs=self.channels))
        if self.choose(False, True):
            self.add("Add", self.last, self.weight(channels))
        if axes:
            self.add("Transpose", self.last, perm=[0, len(axes) + 1, *range(1, len(axes) + 1)])

    def convolve(self, channels):
        op, groups, side = self.choose("Conv", "ConvTranspose"), self.choose(1, 2, 4), self.choose(1, 3)
        sizes = (channels, self.channels // groups) if op == "Conv" else (self.channels, channels // groups)
        inputs = self.channels // groups * side**self.free_axes
        weight = self.layer_weight(*sizes, *[side] * self.free_axes, inputs=inputs)
        bias = [self.weight(channels)] * self.choose(0, 1)
        dilation = self.choose(1, 1, 2)
        pads = [side // 2 * dilation] * 2 * self.free_axes
        self.add(op, self.last, weight, *bias, group=groups, pads=pads, dilations=[dilation] * self.free_axes)

    def activation(self):
        op = self.choose("Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "Softmax", "HardSigmoid")
        bounds = [self.constant(self.choose(0, -1)), self.constant(self.choose(6, 1))] if op == "Clip" else []
        self.add(op, self.last, *bounds, **{"axis": 1} if op == "Softmax" else {})

    def arithmetic(self):
        shape = self.choose((), (self.channels, *[1] * self.free_axes))
        self.add(self.choose("Add", "Mul", "Sub"), self.last, self.weight(*shape))

    def residual(self):
        start = self.last
        self.layer(self.channels)
        self.add("Add", start, self.last)

    def concat(self):
        """Two halves, one of which may be far larger. A second factor brings them back to one size."""
        start, channels = self.last, self.channels
        self.layer(4)
        factor = self.choose(1, 500)
        large = self.add("Mul", self.last, self.constant(factor))
        self.last, self.channels = start, channels
        self.layer(4)
        self.add("Concat", large, self.last, axis=1)
        self.channels = 8
        self.add("Div", self.last, self.constant(np.repeat([factor, 1], 4).reshape(8, *[1] * self.free_axes)))

    def choice(self):
        start, channels, nodes = self.last, self.channels, self.nodes
        branches = {}
        for name in ("then_branch", "else_branch"):
            self.last, self.channels, self.nodes = start, channels, []
            self.layer(8)
            self.activation()
            branches[name] = models.graph(self.nodes, {}, {self.last: (self.inputs["x"][0], None)})
        self.nodes = nodes
        self.inputs["on"] = (TensorProto.BOOL, [])
        self.add("If", "on", **branches)

    def loop(self):
        """Two rounds of a layer and a Tanh."""
        start, nodes = self.last, self.nodes
        count, going, state = self.make_name("count"), self.make_name("going"), self.make_name("state")
        self.nodes = []
        still_going = self.add("Identity", going)
        self.last = state
        self.layer(self.channels)
        self.add("Tanh", self.last)
        element_type, flag = self.inputs["x"][0], (TensorProto.BOOL, [])
        state_type = (element_type, [BATCH, self.channels, *[None] * self.free_axes])
        inputs = {count: (TensorProto.INT64, []), going: flag, state: state_type}
        body = models.graph(self.nodes, inputs, {still_going: flag, self.last: state_type})
        self.nodes = nodes
        self.add("Loop", self.constant(2, "i8"), self.constant(True, "?"), start, body=body)

    def normalize(self):
        sizes = [self.constant(np.linspace(low, 2 * low, self.channels)) for low in (0.7, 0.1, -0.2, 0.6)]
        self.add("BatchNormalization", self.last, *sizes)

    def gate(self):
        start = self.last
        self.add("Mul", start, self.add("Sigmoid", start))

    def embed(self):
        """The sum with an embedding, whose table a layer may use too."""
        start = self.last
        self.inputs["ids"] = (TensorProto.INT64, [BATCH])
        self.add("Gather", self.weight(VOCABULARY, self.channels, inputs=self.channels), "ids")
        self.add("Reshape", self.last, self.constant([BATCH, self.channels, *[1] * self.free_axes], "i8"))
        self.add("Add", start, self.last)

    def attend(self):
        values = self.last
        scores = self.add("MatMul", self.add("Transpose", values, perm=[0, 2, 1]), values)
        shares = self.add("Softmax", self.add("Div", scores, self.constant(self.channels)), axis=2)
        self.add("MatMul", values, self.add("Transpose", shares, perm=[0, 2, 1]))

    def recur(self):
        op, directions = self.choose("LSTM", "GRU"), self.choose(1, 2)
        rows = {"LSTM": 16, "GRU": 12}[op]
        weights = [self.weight(directions, rows, size, inputs=size) for size in (self.channels, 4)]
        direction = "bidirectional" if directions == 2 else "forward"
        self.add(op, self.add("Transpose", self.last, perm=[2, 0, 1]), *weights, hidden_size=4, direction=direction)
        self.channels = 4 * directions
        self.add("Transpose", self.last, perm=[2, 1, 3, 0])
        self.add("Reshape", self.last, self.constant([BATCH, self.channels, -1], "i8"))

    def pool(self):
        op = self.choose("MaxPool", "AveragePool")
        self.add(op, self.last, kernel_shape=[3] * self.free_axes, pads=[1] * 2 * self.free_axes)

    def pad(self):
        pads = self.constant(([0, 0] + [1] * self.free_axes) * 2, "i8")
        self.add("Pad", self.last, pads, mode=self.choose("constant", "edge"))

    def resize(self):
        start = self.last
        sizes = self.add("Cast", self.add("Shape", start), to=TensorProto.FLOAT)
        sizes = self.add("Mul", sizes, self.constant([1, 1, *[self.choose(2, 1.5)] * self.free_axes], "f"))
        self.add("Resize", start, "", "", self.add("Cast", sizes, to=TensorProto.INT64))

    def flatten(self):
        self.add("Flatten", self.add("GlobalMaxPool", self.last))
        self.free_axes = 0


@st.composite
def random_models(draw):
    channels, free_axes = draw(st.sampled_from([4, 8])), draw(st.integers(0, 2))
    dtype = draw(st.sampled_from(["f4"] * 7 + ["f2"]))
    opset = draw(st.sampled_from([11, 13, 17, 19, 21]))
    writer = GraphWriter(draw, channels, free_axes, dtype, opset)
    writer.choose(writer.layer, writer.layer, writer.choice)()
    for _ in range(draw(st.integers(0, 4))):
        writer.step()
    graph = models.graph(writer.nodes, writer.inputs, {writer.last: (writer.inputs["x"][0], None)}, writer.weights)
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return RandomModel(proto, channels, free_axes, dtype)


class RuntimeFault(Exception):
    """OpenVINO, and not the recipe, is at fault. The argument says how."""


def try_recipe(model, recipe):
    """The worst ratio of the result at two sizes in every session, or the error with which the recipe refuses."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(model.proto, path)
        feeds = [feed for size in SIZES for feed in model.draw_feeds(size, count=4)]
        # As in a suite, a recipe that needs no data gets none.
        calibration = [] if recipe.calibrates is False else model.draw_feeds(SIZES[0], count=16)
        gives_ir = getattr(recipe, "produces", None) == "ir"
        if gives_ir:
            float_ir = models.to_ir(path, path.with_name("float.xml"))
            require_right_in_openvino(path, float_ir, feeds, OpenVINO(), 35, "gets the float model wrong")
            # NNCF takes the mean of the batches' ranges, which clips a lot where a batch has so few values.
            calibration = [{**feed, "x": feed["x"] * 2} for feed in calibration]
        try:
            result = build(recipe, folder, calibration, path)
        except HarnessError as error:
            return error
        ratio = measure_worst_ratio(path, result, feeds)
        if gives_ir and not ratio > 10 and is_right_on_second_calls(path, result, feeds):
            raise RuntimeFault("is wrong on its first call at a size")
        if gives_ir and ratio > 10 and has_exact_int8_kernels():
            require_right_in_openvino(path, result, feeds, OpenVINO(portable=False), 7, "is right only when portable")
        return ratio


def is_right_on_second_calls(model, result, feeds):
    session = OpenVINO().load(result)

    def run_twice(feed):
        session(feed)
        return session(feed)

    return measure_worst_ratio(model, result, feeds, sessions=[run_twice]) > 10


def require_right_in_openvino(model, result, feeds, runtime, min_ratio, fault):
    try:
        ratio = measure_worst_ratio(model, result, feeds, sessions=[runtime.load(result)])
    except RuntimeError as error:
        raise RuntimeFault(fault) from error
    if not ratio > min_ratio:
        raise RuntimeFault(fault)


def is_documented_refusal(error):
    """Whether the recipe takes none of the model's layers, or does not enter the bodies that hold them."""
    return any(words in error.problem for words in (" nothing.", "has no Conv, MatMul or Gemm", " inside a"))
