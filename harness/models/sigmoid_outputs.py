"""The search for the outputs of a model that a sigmoid computes."""

from harness.models.file import ModelFile

# These operators, of either format, pass on the values of their first input.
_PASSING_OPS = {"Cast", "Convert", "Flatten", "Identity", "Reshape", "Result", "Squeeze", "Transpose", "Unsqueeze"}


def find_sigmoid_outputs(model: ModelFile) -> dict[str, str]:
    """Map the name of each such output, as the model's signature has it, to the tensor that goes into its sigmoid."""
    graph = model.reader.read_graph(model.path)
    logit_tensors = {}
    # The graph of a stateful IR has further outputs at its end, which the signature lacks.
    for name, tensor in zip(model.signature.outputs, graph.outputs, strict=False):
        node = graph.producers.get(tensor)
        while node is not None and node.op in _PASSING_OPS:
            node = graph.producers.get(node.inputs[0])
        if node is not None and node.op == "Sigmoid":
            logit_tensors[name] = node.inputs[0]
    return logit_tensors
