"""The planted regressions and the harmless changes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from onnx import TensorProto

from benchmarks.detection import edits, harmless_edits, interface_edits
from harness import data
from harness.analysis.audit import activation_faults, weight_faults
from harness.data.dataset import take_at_most

Edit = Callable[[Any], None]

# The suites whose models have feature maps and class scores.
IMAGE_SUITES = ("mnist", "resnet18")
# The suites whose models take any number of samples at once. MNIST takes one image, and MiniLM one stacked pair.
FREE_BATCH = ("resnet18",)


@dataclass(frozen=True)
class Change:
    """One change to a suite, which is either a planted regression or harmless. The defaults change nothing.

    Attributes:
        options: Other options for the int8 recipe.
        float: An edit of the model before it is quantized.
        int8: An edit of the model after it is quantized.
        calibration: A function from the calibration dataset to another.
        evaluation: A function from the evaluation dataset to another.
        unquantized: Whether the float model is shipped in place of the int8 one.
        external: Whether the models are saved with external data.
        threads: The number of threads for the runtimes.
        batch_size: The suite's batch size.
        instructions: An older instruction set to run on, by oneDNN's name for it.
        baseline: What the baseline is recorded with, if not the suite as it is.
        needs_allow_worse: Whether the gate catches the change only by calling it regressed. A stale test is a miss.
        suites: The suites whose models the change applies to, if not all.
    """

    options: dict[str, Any] = field(default_factory=dict)
    float: Edit | None = None
    int8: Edit | None = None
    calibration: Callable[[Any], Any] | None = None
    evaluation: Callable[[Any], Any] | None = None
    unquantized: bool = False
    external: bool = False
    threads: int | None = None
    batch_size: int | None = None
    instructions: str | None = None
    baseline: "Change | None" = None
    needs_allow_worse: bool = False
    suites: tuple[str, ...] | None = None


@dataclass(frozen=True)
class ModelSetup:
    """What the benchmark needs to know about one suite's model.

    Attributes:
        samples: The number of evaluation samples to use.
        options: Other options for the int8 recipe.
        layer: The layer to damage, which is in the middle of the network.
        miscalibrated: A function that turns a sample's inputs into ones that give other ranges.
        spoiled: Mistakes in preprocessing, by name.
    """

    samples: int
    options: dict[str, Any]
    layer: str
    miscalibrated: Callable[[Any], Any]
    spoiled: dict[str, Callable[[Any], Any]]


def _double(inputs):
    if isinstance(inputs, dict):
        return {name: 2.0 * array for name, array in inputs.items()}
    return 2 * inputs


MODELS = {
    "mnist": ModelSetup(
        samples=2000,
        options={"per_channel": True},
        layer="Convolution110",
        miscalibrated=_double,
        spoiled={"pixels from 0 to 1": lambda inputs: {"Input3": inputs["Input3"] / 255}},
    ),
    "resnet18": ModelSetup(
        samples=200,
        options={},
        layer="layer3.0.conv1",
        miscalibrated=_double,
        spoiled={"swapped colour channels": lambda image: image[::-1]},
    ),
    "minilm": ModelSetup(
        samples=200,
        options={},
        layer="/encoder/layer.3/intermediate/dense/MatMul",
        miscalibrated=lambda inputs: {name: array[:, 1:4] for name, array in inputs.items()},
        spoiled={"the first token lost": lambda inputs: {name: array[:, 1:] for name, array in inputs.items()}},
    ),
}


def list_regressions(suite: str) -> dict[str, Change]:
    """Return the regressions to plant in one suite, by name."""
    model = MODELS[suite]

    def plant(make_patches, size: float) -> Change:
        return Change(int8=edits.plant(make_patches, size, model.layer))

    packed = Change({"nodes_to_exclude": list(edits.PACKING)}, float=edits.pack_outputs)
    class_map = Change(
        {"nodes_to_exclude": list(interface_edits.CLASS_MAP_NODES)}, float=interface_edits.add_class_map(model.layer)
    )
    regressions = {
        "one calibration sample": Change(calibration=lambda samples: take_at_most(samples, 1)),
        "calibration data of another range": Change(calibration=lambda samples: samples.map(model.miscalibrated)),
        "per-tensor for per-channel": Change({"per_channel": False}),
        "weights of 7 bits": Change({"reduce_range": True}),
        "a weight's scale times 1.25": plant(weight_faults.rescale, 1.25),
        "a weight's zero point off by 2": plant(weight_faults.shift_zero_point, 2),
        "an activation's scale times 1.25": plant(activation_faults.rescale_input, 1.25),
        "an activation's zero point off by 4": plant(activation_faults.shift_input, 4),
        "a layer pruned by 30%": plant(weight_faults.prune, 0.3),
        "a layer coarsened to 4 bits": plant(weight_faults.coarsen, 4),
        "a dead layer": plant(weight_faults.kill_channels, 1),
        "a dead channel": plant(weight_faults.kill_channels, 0),
        "a layer falls back to float": Change({"nodes_to_exclude": [model.layer]}),
        "the model falls back to float": Change(unquantized=True),
        "a lost activation function": Change(
            float=edits.plant(activation_faults.remove_activation, layer_name=model.layer)
        ),
        "activations of 16 bits": Change({"activation_type": "quint16"}),
        "an output renamed": Change(int8=interface_edits.append_output_node("Identity", "result")),
        "an output in float16": Change(int8=interface_edits.append_output_node("Cast", None, to=TensorProto.FLOAT16)),
        "other class names in the metadata": Change(
            int8=interface_edits.set_metadata(names="{0: 'dog', 1: 'cat'}"),
            baseline=Change(int8=interface_edits.set_metadata(names="{0: 'cat', 1: 'dog'}")),
        ),
        "a higher opset": Change(int8=interface_edits.raise_opset),
        "a higher IR version": Change(int8=interface_edits.raise_ir_version),
        "a new operator domain": Change(int8=interface_edits.use_contrib_operator),
        "an output with its channels last": Change(
            float=interface_edits.lay_out_scores(3),
            baseline=Change(float=interface_edits.lay_out_scores(1)),
            suites=IMAGE_SUITES,
        ),
        "a Squeeze with no axes": Change(int8=interface_edits.append_output_node("Squeeze", None), suites=FREE_BATCH),
        "results lost in a batch above 32": Change(int8=interface_edits.keep_first_32_results, suites=FREE_BATCH),
        "two classes of a class map swapped": replace(
            class_map, int8=interface_edits.swap_neighbouring_classes, baseline=class_map, suites=IMAGE_SUITES
        ),
        "small outputs lost beside large ones": replace(
            packed, int8=edits.round_packed, baseline=packed, suites=IMAGE_SUITES
        ),
        "a wrong zero point, hidden by removing a sample": replace(
            plant(activation_faults.shift_input, 4),
            evaluation=lambda samples: take_at_most(samples, model.samples - 1),
            needs_allow_worse=True,
        ),
    }
    for name, spoil in model.spoiled.items():
        regressions[name] = Change(evaluation=lambda samples, spoil=spoil: samples.map(spoil))
    return regressions


HARMLESS = {
    "renamed nodes": Change(float=harmless_edits.rename_nodes),
    "reordered nodes": Change(float=harmless_edits.reorder_nodes, int8=harmless_edits.reorder_nodes),
    "saved again": Change(float=harmless_edits.change_producer, int8=harmless_edits.change_producer),
    "external data": Change(external=True),
    "one thread": Change(threads=1),
    "a batch of 3": Change(batch_size=3),
    "calibration data in another order": Change(calibration=lambda samples: data.Samples(list(samples)[::-1])),
    "weights in Constant nodes": Change(float=harmless_edits.move_weights_to_constants),
    "weights stored transposed": Change(float=harmless_edits.transpose_stored_weights, suites=("resnet18", "minilm")),
    "stack traces in each node": Change(float=harmless_edits.add_stack_traces, int8=harmless_edits.add_stack_traces),
    "another date and version in the metadata": Change(
        float=interface_edits.set_metadata(date="2026-12-02T09:30:00", version="8.4.1"),
        baseline=Change(float=interface_edits.set_metadata(date="2026-06-17T16:05:00", version="8.3.0")),
    ),
    "AVX2 only": Change(instructions="AVX2"),
    "no AVX": Change(instructions="SSE41"),
}
