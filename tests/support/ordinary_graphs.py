"""Measures of a recipe's result in every kind of session, on small graphs with one input `x`."""

from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

from harness.runtimes import OnnxRuntime, OpenVINO
from tests.support.recipes import build, decibels, normal
from tests.support.unsigned_weights import save_with_unsigned_weights


def draw_feeds(*shape, count=24):
    return [{"x": normal(seed + 100, *shape)} for seed in range(count)]


def open_sessions(path):
    """A user's default session, one with no optimizer, and the gate's own. An IR has only the last."""
    if path.suffix == ".xml":
        return [OpenVINO().load(path)]
    sessions = [OnnxRuntime().load(path)]
    if has_exact_int8_kernels():
        sessions.append(open_plain_session(path, ort.GraphOptimizationLevel.ORT_ENABLE_ALL))
    else:
        path = save_with_unsigned_weights(path, path.with_stem(f"{path.stem}-unsigned"))
    return [*sessions, open_plain_session(path, ort.GraphOptimizationLevel.ORT_DISABLE_ALL)]


def open_plain_session(path, level):
    options = ort.SessionOptions()
    options.graph_optimization_level = level
    options.log_severity_level = 3
    return partial(ort.InferenceSession(path, options).run, None)


def has_exact_int8_kernels():
    """Without VNNI, a default session saturates whatever the model is. The gate's session has the optimizer on too."""
    return "vnni" in Path("/proc/cpuinfo").read_text()


def measure_worst_ratio(model, result, feeds, part=..., sessions=None):
    """The lowest ratio in dB of any session, for a part of the first output. The shapes must be the original's."""
    original = ort.InferenceSession(model)
    wanted = [original.run(None, feed)[0] for feed in feeds]
    ratios = []
    for session in sessions or open_sessions(result):
        got = [session(feed)[0] for feed in feeds]
        assert [output.shape for output in got] == [output.shape for output in wanted]
        values = [np.concatenate([output[part].ravel() for output in outputs], dtype="f8") for outputs in (wanted, got)]
        ratios.append(np.inf if np.array_equal(*values) else decibels(*values))
    return min(ratios)


def build_and_measure(recipe, model, feeds, part=...):
    return measure_worst_ratio(model, build(recipe, model.parent, feeds, model), feeds, part)
