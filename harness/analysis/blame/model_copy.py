"""A private copy of a model, from which `harness blame` cuts submodels and runs them.

Blame has one for the original model and one for the changed model. It needs copies because a submodel's file is written
beside the model, where it can share the model's weight files.

An input or an output can have two names: the one in the model's *signature*, by which a user feeds or reads it, and
that of its tensor in the *graph*. They may differ in an OpenVINO IR. Names here are the graph's, unless a docstring
says otherwise.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from harness.analysis.blame.regions import find_layer_nodes
from harness.analysis.noise import is_numeric
from harness.analysis.tensor_store import Loader, TensorStore, run_submodel
from harness.core.batch import Postprocess
from harness.core.errors import wrap_errors
from harness.data.batching import find_fixed_batch
from harness.data.sample import Array, Tensors
from harness.engine.inference import apply_postprocess, take_row
from harness.models.file import ModelFile, open_model
from harness.models.graph import Graph, Node
from harness.models.submodels import SubmodelWriter
from harness.runtimes import OnnxRuntime, OpenVINO
from harness.runtimes.onnx_runtime import load_as_written

# ONNX numbers its element types. From this one on, NumPy lacks them: bfloat16, and the small floats and integers.
_FIRST_NON_NUMPY_TYPE = 16


class ModelCopy:
    """A copy of a model, with a store of the tensors from which its submodels start.

    Args:
        file: The model to copy.
        folder: A new folder for the copy and its stored tensors. The caller removes it.

    Attributes:
        graph: The model's graph.
        layers: The nodes that count as layers, in the order in which they run.
        input_tensors: The graph's name for each input, by its name in the signature.
        output_tensors: The graph's name for each output, by its name in the signature.
        store: The tensors that `run` takes as given. It is empty until the caller adds the model's inputs.
    """

    def __init__(self, file: ModelFile, folder: Path) -> None:
        copy = open_model(file.copy_to(folder))
        self._folder = folder
        self._path = copy.path
        self._writer = SubmodelWriter(copy)
        self._signature = copy.signature
        self.graph = self._writer.graph
        self.layers = find_layer_nodes(self.graph)
        self.input_tensors = self._writer.inputs
        # The graph of a stateful IR has further outputs at its end, which the signature lacks.
        self.output_tensors = dict(zip(self._signature.outputs, self.graph.outputs, strict=False))
        self.store = TensorStore(folder / ".tensors")
        self._load = _choose_loader(file.format, self.graph)

    def to_graph_names(self, feed: Mapping[str, Array]) -> Tensors:
        """Turn a feed that has the signature's names into one that has the graph's."""
        return {self.input_tensors[name]: array for name, array in feed.items()}

    def run(self, names: Sequence[str]) -> Iterator[Tensors]:
        """Yield these tensors for each feed in `store`, running only the nodes between them and the stored tensors."""
        return run_submodel(self._writer, self.store, names, self._load)

    def run_whole(self, load: Loader) -> Iterator[Tensors]:
        """Yield the outputs of the uncut model for each feed in `store`, in the session that `load` opens."""
        with wrap_errors(f"{self._path.name} could not be run as a whole", "Check that it runs on these data."):
            session = load(self._path)
            for inputs in self.store.read(self.graph.inputs):
                outputs = session(_to_signature_names(inputs, self.input_tensors))
                yield dict(zip(self.output_tensors.values(), outputs, strict=True))

    def postprocess_outputs(self, outputs_by_feed: Iterable[Tensors], postprocess: Postprocess) -> Iterator[Tensors]:
        """Apply a suite's `postprocess` to each sample's outputs, and yield the numeric results of each feed, stacked.

        Args:
            outputs_by_feed: The model's outputs for each feed in `store`. A feed must hold one sample, unless the model
                has a fixed batch.
            postprocess: The user's function, which gets outputs and inputs under the names of the signature.
        """
        batch_size = find_fixed_batch(self._signature.inputs) or 1
        inputs_by_feed = self.store.read(self.graph.inputs)
        for graph_outputs, graph_inputs in zip(outputs_by_feed, inputs_by_feed, strict=True):
            outputs = _to_signature_names(graph_outputs, self.output_tensors)
            inputs = _to_signature_names(graph_inputs, self.input_tensors)
            samples = []
            for row in range(batch_size):
                sample_outputs = take_row(outputs, row, batch_size)
                sample_inputs = take_row(inputs, row, batch_size)
                samples.append(apply_postprocess(postprocess, sample_outputs, sample_inputs, "a sample"))
            yield _stack_numeric_results(samples)

    def compute_all_tensors(self, feed: Mapping[str, Array]) -> Tensors:
        """Run the model on one feed, and return every numeric tensor that it computes from it and NumPy can hold.

        The feed has the signature's names. The tensors go into a store of their own and not into `store`. That store's
        folder has a fixed name, so this can be called only once.
        """
        feed_store = TensorStore(self._folder / ".sample")
        feed_store.add([self.to_graph_names(feed)])
        static_tensors = self.graph.find_static_tensors()
        names: list[str] = []
        for node in self.graph.steps:
            if self._has_readable_outputs(node):
                # An optional output that is left out has an empty name.
                names.extend(name for name in node.outputs if name and name not in static_tensors)
        (values,) = run_submodel(self._writer, feed_store, names, self._load)
        return {name: array for name, array in values.items() if is_numeric(array)}

    def _has_readable_outputs(self, node: Node) -> bool:
        """Return whether a node's results are worth asking the runtime for, and are of a type that it can return."""
        if node.op == "QuantizeLinear":
            # Codes that are only dequantized again show in that result, and may be of a type that NumPy lacks.
            readers = self.graph.consumers[node.outputs[0]]
            return any(reader.op != "DequantizeLinear" for reader in readers)
        if node.op == "Cast":
            return bool(node.attributes["to"] < _FIRST_NON_NUMPY_TYPE)
        return True


def _to_signature_names(tensors: Tensors, graph_names: Mapping[str, str]) -> Tensors:
    """Return those of the inputs or outputs in `graph_names` that `tensors` has, under their names in the signature."""
    renamed = {}
    for signature_name, graph_name in graph_names.items():
        if graph_name in tensors:
            renamed[signature_name] = tensors[graph_name]
    return renamed


def _stack_numeric_results(samples: Sequence[Tensors]) -> Tensors:
    """Stack the results of several samples along a new first axis, and leave out those that are not numbers."""
    stacked = {}
    for name, first_result in samples[0].items():
        if is_numeric(first_result):
            stacked[name] = np.stack([sample[name] for sample in samples])
    return stacked


def _choose_loader(model_format: str, graph: Graph) -> Loader:
    """Return the function that loads this model's submodels: with OpenVINO for an IR, and else with ONNX Runtime.

    An ONNX submodel normally runs with no optimization, because it then rounds just as the whole model does. A model
    with integer operators is the exception. Their sums saturate on processors that lack VNNI, and the portable setting
    that prevents this works only in an optimized session.
    """
    if model_format == "ir":
        return OpenVINO().load
    if any(_is_integer_op(node.op) for node in graph.nodes):
        return OnnxRuntime().load
    return load_as_written


def _is_integer_op(op_type: str) -> bool:
    return op_type.startswith(("QLinear", "QGemm")) or "Integer" in op_type
