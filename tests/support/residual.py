"""A residual network of six layers, as a model and as plain NumPy."""

import numpy as np

from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal

LAYERS = ["stem", "a1", "a2", "b1", "b2", "head"]
WEIGHTS = {name: normal(seed, 16, 16) / 4 for seed, name in enumerate(LAYERS)}
BIASES = {name: normal(seed + 10, 16) / 4 for seed, name in enumerate(LAYERS)}
X = normal(99, 32, 16)
FEEDS = [{"x": row[None]} for row in X]


def save(path, weights=WEIGHTS):
    def dense(name, x):
        return node("Gemm", f"{x} {name}.w {name}.b", f"{name}.out", name)

    nodes, x = [dense("stem", "x"), node("Relu", "stem.out", "r", "relu")], "r"
    for block in "ab":
        nodes += [dense(f"{block}1", x), node("Relu", f"{block}1.out", f"{block}.r", f"{block}.relu")]
        nodes += [dense(f"{block}2", f"{block}.r"), node("Add", f"{block}2.out {x}", block, f"{block}.add")]
        x = block
    stored = {f"{name}.{part}": values[name] for part, values in (("w", weights), ("b", BIASES)) for name in LAYERS}
    return models.save(path, [*nodes, dense("head", x)], {"x": ["n", 16]}, {"head.out": ["n", 16]}, stored, 17)


def forward(product=lambda name, x, weight: x @ weight):
    def dense(name, x):
        return product(name, x, WEIGHTS[name]) + BIASES[name]

    x = np.maximum(dense("stem", X), 0)
    for block in "ab":
        x = x + dense(f"{block}2", np.maximum(dense(f"{block}1", x), 0))
    return dense("head", x)
