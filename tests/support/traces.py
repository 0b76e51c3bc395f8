"""Traces of ONNX Runtime, and a model that goes with them."""

from pathlib import Path

import numpy as np

from tests.support import models
from tests.support.models import node

# For each tensor of `chain`: its bytes, and its first and last step.
LIVES = {"a": (4096, 0, 2), "b": (4096, 1, 2), "c": (8192, 2, 3), "y": (4, 3, 3)}


def chain(path, first="Relu"):
    """Its nodes have no names. A first operator of another name is one that no runtime here has."""
    nodes = [node(first, "x", "a", domain="" if first == "Relu" else "com.microsoft"), node("Neg", "a", "b")]
    nodes += [node("Concat", "a b", "c", axis=1), node("MatMul", "c w", "y")]
    return models.save(path, nodes, {"x": ["n", 1024]}, {"y": None}, {"w": np.ones((2048, 1), np.float32)})


def lines(pid, lives):
    return [
        f'{{"ph":"X","pid":{pid},"tid":{step},"ts":1048576,"dur":{size},"name":"{name}","cname":"good",'
        f'"args":{{"name":"{name}","offset":1048576,"size":{size}}}}}'
        for name, (size, first, last) in lives.items()
        for step in range(first, last + 1)
    ]


def section(pid, title, lives):
    return [f'{{"ph":"M","name":"process_name","pid":{pid},"args":{{"name":"{title}"}}}}', *lines(pid, lives)]


def trace(*more, lives=LIVES):
    events = [*section(1, "GPU (static activations)", lives), *(line for part in more for line in part)]
    return "[\n  " + ",\n  ".join(events) + "\n]\n"


def profiled(path, feeds, folder, level=None):
    """The JSON of the ordinary profiler. Without a `level`, each node runs as the file has it."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = level or ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = ort.InferenceSession(path, options)
    for feed in feeds:
        session.run(None, feed)
    return Path(session.end_profiling())
