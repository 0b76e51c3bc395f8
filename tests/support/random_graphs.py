"""A Hypothesis strategy for small valid graphs, and the property that every recipe must have on them."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from hypothesis import strategies as st
from onnx import TensorProto, helper

from harness import HarnessError, recipes
from tests.support import models
from tests.support.ordinary_graphs import measure_worst_ratio
from tests.support.recipes import build, normal

# Each recipe, and the least ratio in dB that it must keep. Honest rounding of these graphs stays above that.
RECIPES = [
    (recipes.Static(), 12),
    (recipes.Static(per_channel=True), 12),
    (recipes.Static(per_channel=True, enable_subgraph=True), 12),
    (recipes.Static(per_channel=True, activation_type="qint8"), 12),
    (recipes.Static(per_channel=True, quant_format="qoperator"), 12),
    (recipes.Dynamic(), 15),
    (recipes.Dynamic(per_channel=True), 15),
    (recipes.WeightOnly(bits=8, block_size=16), 20),
    (recipes.Fp16(), 35),
]
BATCH = 4
# The size of the free dimensions in the calibration data, and the other size at which the result is tried.
SIZES = (6, 9)


class RandomModel(NamedTuple):
    """A model with the inputs `x` and `on`. `x` is [batch, channels], and then some free dimensions."""

    proto: onnx.ModelProto
    channels: int
    free_axes: int

    def __repr__(self):
        return onnx.printer.to_text(without_weights(self.proto))

    def draw_feeds(self, size, count):
        shape = (BATCH, self.channels, *[size] * self.free_axes)
        return [{"x": normal(seed, *shape), "on": np.array(seed % 2 == 0)} for seed in range(count)]


def without_weights(proto):
    copy = onnx.ModelProto()
    copy.CopyFrom(proto)
    copy.graph.input.extend(helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in copy.graph.initializer)
    del copy.graph.initializer[:]
    return copy


class GraphWriter:
    """A chain of nodes that grows step by step. Its last tensor is [batch, channels], and then `free_axes` others."""

    def __init__(self, draw, channels, free_axes):
        self.draw, self.channels, self.free_axes = draw, channels, free_axes
        self.last = "x"
        self.nodes, self.weights = [], {}
        self.name_count = 0

    def choose(self, *options):
        return self.draw(st.sampled_from(options))

    def make_name(self, stem):
        self.name_count += 1
        return f"{stem}{self.name_count}"

    def constant(self, values, dtype="f"):
        name = self.make_name("k")
        self.weights[name] = np.asarray(values, dtype)
        return name

    def weight(self, *shape, inputs=1):
        """A new tensor, or one of this shape that an earlier node has."""
        earlier = [name for name, values in self.weights.items() if name[0] == "w" and values.shape == shape]
        if earlier and self.choose(False, True):
            return earlier[-1]
        name = self.make_name("w")
        values = np.random.default_rng(self.name_count).normal(size=shape) / np.sqrt(inputs)
        self.weights[name] = np.asarray(values, "f")
        return name

    def add(self, op, *inputs, **attributes):
        self.last = self.make_name(op.lower())
        self.nodes.append(helper.make_node(op, inputs, [self.last], **attributes))
        return self.last

    def step(self):
        steps = [self.layer, self.activation, self.arithmetic, self.residual, self.concat, self.choice]
        if self.free_axes:
            steps += [self.pool, self.pad, self.resize, self.flatten]
        self.choose(*steps)()

    def layer(self, channels=None):
        channels = channels or self.choose(4, 8)
        write_layer = self.choose(self.convolve if self.free_axes else self.gemm, self.matmul)
        write_layer(channels)
        self.channels = channels

    def gemm(self, channels):
        is_transposed = self.choose(0, 1)
        weight = self.weight(*(self.channels, channels)[:: -1 if is_transposed else 1], inputs=self.channels)
        bias_shape = self.choose(None, (channels,), (1, channels), (), (1,), (BATCH, 1))
        bias = [] if bias_shape is None else [self.weight(*bias_shape)]
        factors = {"alpha": self.choose(1.0, 1.0, 0.5), "beta": self.choose(1.0, 1.0, 2.0, 0.0)}
        self.add("Gemm", self.last, weight, *bias, transB=is_transposed, **factors)

    def matmul(self, channels):
        axes = list(range(2, 2 + self.free_axes))
        if axes:
            self.add("Transpose", self.last, perm=[0, *axes, 1])
        self.add("MatMul", self.last, self.weight(self.channels, channels, inputs=self.channels))
        if self.choose(False, True):
            self.add("Add", self.last, self.weight(channels))
        if axes:
            self.add("Transpose", self.last, perm=[0, len(axes) + 1, *range(1, len(axes) + 1)])

    def convolve(self, channels):
        op, groups, side = self.choose("Conv", "ConvTranspose"), self.choose(1, 2, 4), self.choose(1, 3)
        sizes = (channels, self.channels // groups) if op == "Conv" else (self.channels, channels // groups)
        weight = self.weight(*sizes, *[side] * self.free_axes, inputs=self.channels // groups * side**self.free_axes)
        bias = [self.weight(channels)] * self.choose(0, 1)
        self.add(op, self.last, weight, *bias, group=groups, pads=[side // 2] * 2 * self.free_axes)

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
            branches[name] = models.graph(self.nodes, {}, {self.last: None})
        self.nodes = nodes
        self.add("If", "on", **branches)

    def pool(self):
        op = self.choose("MaxPool", "AveragePool")
        self.add(op, self.last, kernel_shape=[3] * self.free_axes, pads=[1] * 2 * self.free_axes)

    def pad(self):
        pads = self.constant(([0, 0] + [1] * self.free_axes) * 2, "i8")
        self.add("Pad", self.last, pads, mode=self.choose("constant", "edge"))

    def resize(self):
        start = self.last
        sizes = self.add("Cast", self.add("Shape", start), to=TensorProto.FLOAT)
        sizes = self.add("Mul", sizes, self.constant([1, 1, *[self.choose(2, 1.5)] * self.free_axes]))
        self.add("Resize", start, "", "", self.add("Cast", sizes, to=TensorProto.INT64))

    def flatten(self):
        self.add("Flatten", self.add("GlobalMaxPool", self.last))
        self.free_axes = 0


@st.composite
def random_models(draw):
    channels, free_axes = draw(st.sampled_from([4, 8])), draw(st.integers(0, 2))
    writer = GraphWriter(draw, channels, free_axes)
    writer.choose(writer.layer, writer.choice)()
    for _ in range(draw(st.integers(0, 4))):
        writer.step()
    inputs = {"x": [BATCH, channels, *"hw"[:free_axes]], "on": (TensorProto.BOOL, [])}
    graph = models.graph(writer.nodes, inputs, {writer.last: None}, writer.weights)
    opsets = [helper.make_opsetid("", draw(st.sampled_from([11, 13, 17, 19, 21])))]
    if opsets[0].version < 13 and any(node.op_type == "Resize" for node in writer.nodes):
        opsets[0].version = 13  # Before that, a Resize cannot leave out its inputs.
    return RandomModel(helper.make_model(graph, opset_imports=opsets, ir_version=10), channels, free_axes)


def try_recipe(model, recipe):
    """The worst ratio of the result at two sizes in every session, or the error with which the recipe refuses."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(model.proto, path)
        try:
            result = build(recipe, folder, model.draw_feeds(SIZES[0], count=16), path)
        except HarnessError as error:
            return error
        feeds = [feed for size in SIZES for feed in model.draw_feeds(size, count=4)]
        return measure_worst_ratio(path, result, feeds)
