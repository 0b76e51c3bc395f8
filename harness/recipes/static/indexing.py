"""An index for ONNX Runtime's QDQ quantizer, which otherwise searches the whole graph for each name.

Its time would grow with the square of the number of layers. The result is the same, byte for byte.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from onnx import ModelProto, NodeProto, TensorProto
from onnxruntime.quantization import quant_utils
from onnxruntime.quantization.onnx_model import ONNXModel


class _Indexed(ONNXModel):  # type: ignore[misc]
    def __init__(self, model: ModelProto) -> None:
        super().__init__(model)
        self.stored = model.graph.initializer
        self._by_name = {tensor.name: tensor for tensor in self.stored}
        self._readers: dict[str, list[NodeProto]] = defaultdict(list)
        self._writers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes():
            self._enter(node)

    def get_initializer(self, name: str) -> TensorProto | None:
        return self._by_name.get(name)

    def initializer_extend(self, tensors: Iterable[TensorProto]) -> None:
        for tensor in tensors:
            self.stored.append(self._check_init(tensor))
            self._by_name.setdefault(tensor.name, self.stored[-1])

    def add_initializer(self, tensor: TensorProto) -> None:
        if tensor.name not in self._by_name:
            self.initializer_extend([tensor])

    def remove_initializer(self, tensor: TensorProto) -> None:
        """Nothing reads a tensor with no name, so it goes when the model is saved."""
        self._by_name.pop(tensor.name).name = ""

    def add_node(self, node: NodeProto) -> None:
        super().add_node(node)
        self._enter(self.nodes()[-1])

    def input_name_to_nodes(self) -> dict[str, list[NodeProto]]:
        return self._readers

    def replace_node_input(self, node: NodeProto, old: str, new: str) -> None:
        self._replace_inputs(old, new, lambda reader: reader is node)

    def replace_input_of_nodes(self, old: str, new: str, names: Collection[str]) -> None:
        self._replace_inputs(old, new, lambda reader: reader.name in names)

    def replace_input_of_all_nodes(self, old: str, new: str) -> None:
        self._replace_inputs(old, new, lambda reader: True)

    def replace_output_of_all_nodes(self, old: str, new: str) -> None:
        for node in self._writers.pop(old, ()):
            self.replace_node_output(node, old, new)
            self._writers[new].append(node)

    def remove_nodes(self, removed: Iterable[NodeProto]) -> None:
        """The quantizer's last step that uses the index."""
        if self._contents() != _Indexed(self.model)._contents():
            raise LookupError("the graph was changed in a way that the index does not know")
        nodes, gone = self.nodes(), set(map(id, removed))
        for place in reversed([place for place, node in enumerate(nodes) if id(node) in gone]):
            del nodes[place]

    def _enter(self, node: NodeProto) -> None:
        for index, names in ((self._readers, node.input), (self._writers, node.output)):
            for name in filter(None, names):
                index[name].append(node)

    def _replace_inputs(self, old: str, new: str, is_meant: Callable[[NodeProto], bool]) -> None:
        for node in self._readers.pop(old, ()):
            if is_meant(node):
                ONNXModel.replace_node_input(node, old, new)
            self._readers[new if is_meant(node) else old].append(node)

    def _contents(self) -> object:
        indexes = (self._readers, self._writers)
        nodes = [{name: sorted(map(id, found)) for name, found in index.items() if found} for index in indexes]
        return nodes, self._by_name.keys() - {""}


@contextmanager
def indexed() -> Iterator[None]:
    """For the quantizers that are made within it. The library offers no other way in than its modules' globals."""
    models: list[_Indexed] = []
    search = quant_utils.find_by_name

    def open_indexed(model: ModelProto) -> _Indexed:
        models.append(_Indexed(model))
        return models[-1]

    def find(name: str, entries: Any) -> Any:
        return models[-1].get_initializer(name) if models and entries is models[-1].stored else search(name, entries)

    modules = [module for name, module in sys.modules.items() if name.startswith("onnxruntime.quantization.")]
    with ExitStack() as stack:
        for module in modules:
            for name, usual, ours in (("find_by_name", search, find), ("ONNXModel", ONNXModel, open_indexed)):
                if vars(module).get(name) is usual and usual.__module__ != module.__name__:
                    setattr(module, name, ours)
                    stack.callback(setattr, module, name, usual)
        yield
