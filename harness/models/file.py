"""A model on disk: how it is found, validated and copied.

A model is an ONNX file or an OpenVINO IR. Either may keep its weights in further files: ONNX calls those external
data, and an IR has a `.bin` file beside its `.xml` file. `open_model` checks that all of them are whole, and returns a
`ModelFile`, whose `reader` answers questions about the model in the same way for both formats.
"""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from harness.core.errors import HarnessError
from harness.core.files import digest_files, require_file
from harness.core.tensors import Signature
from harness.core.text import display_path, quote_names
from harness.models.export_names import DECODER_STEM, DECODER_WITH_PAST_STEM, MERGED_DECODER_STEM
from harness.models.graph import Graph, TensorType
from harness.models.interface import ModelInterface
from harness.models.other_formats import refuse_other_format

# The name of the format that each suffix stands for.
FORMATS = {".onnx": "onnx", ".xml": "ir"}


class FormatReader(Protocol):
    """The functions that read the models of one format. Each format has a module `reader` that offers them.

    In each function, `path` is the model's main file. Tensors have the names that `read_graph` gives them.
    """

    def find_weight_files(self, path: Path) -> tuple[Path, ...]:
        """Return the further files that hold the model's weights, after checking that it and they are whole."""

    def read_signature(self, path: Path) -> Signature:
        """Return the model's inputs and outputs."""

    def read_interface(self, path: Path) -> ModelInterface:
        """Return the model's inputs and outputs with the shapes of both, its versions and its metadata."""

    def read_graph(self, path: Path) -> Graph:
        """Return the model's graph. The elements of its constants are decoded only on demand."""

    def count_weight_bytes(self, path: Path) -> int:
        """Return the number of bytes that the model's stored tensors take."""

    def count_annotation_bytes(self, path: Path) -> int:
        """Return the number of bytes in the model's file that are only notes for people, such as stack traces."""

    def infer_types(self, path: Path, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, TensorType]:
        """Return the type of each tensor whose whole shape follows from these shapes of the inputs.

        The name of a tensor inside a body starts with the prefix that `graph.make_body_scope` gives.
        """

    def expose_tensors(self, path: Path, tensor_names: list[str], target: Path) -> None:
        """Write a copy of the model whose outputs are these tensors, in order. `target` must be beside `path`."""


@dataclass(frozen=True)
class ModelFile:
    """A model on disk whose files are known to be whole. `open_model` makes one.

    Attributes:
        path: The `.onnx` or `.xml` file.
        weight_files: The external data of an ONNX model, or the `.bin` file of an IR.
    """

    path: Path
    weight_files: tuple[Path, ...]

    @property
    def format(self) -> str:
        """The name of the model's format: "onnx" or "ir"."""
        return FORMATS[self.path.suffix.lower()]

    @property
    def reader(self) -> FormatReader:
        """The module that reads models of this format."""
        return _import_reader(self.format)

    @property
    def files(self) -> tuple[Path, ...]:
        """All of the model's files, with the main one first."""
        return (self.path, *self.weight_files)

    @property
    def file_bytes(self) -> int:
        """The total size of the model's files."""
        return sum(path.stat().st_size for path in self.files)

    @cached_property
    def signature(self) -> Signature:
        """The model's inputs and outputs."""
        return self.reader.read_signature(self.path)

    @cached_property
    def digest(self) -> str:
        """A digest of the contents of all of the model's files."""
        return digest_files(*self.files)

    @cached_property
    def random_node(self) -> str | None:
        """The name of a node that draws random numbers, or None if the model has no such node."""
        random_nodes = self.reader.read_graph(self.path).random_nodes
        if not random_nodes:
            return None
        return random_nodes[0].name

    def copy_to(self, folder: Path) -> Path:
        """Copy the model and its weights into a folder, and return the copy's path. Links become plain files."""
        for path in self.files:
            target = folder / path.relative_to(self.path.parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        return folder / self.path.name


def open_model(path: Path) -> ModelFile:
    """Find and validate the model at `path`, which is a model's file or a folder that holds exactly one model."""
    path = find_model(path)
    weight_files = _import_reader(FORMATS[path.suffix.lower()]).find_weight_files(path)
    return ModelFile(path, weight_files)


def find_model(path: Path) -> Path:
    """Return the main file of the model at `path`, which may be a folder, without looking into that file."""
    if path.is_dir():
        path = _find_only_model(path)
    require_file(path, "model")
    if path.suffix.lower() not in FORMATS:
        refuse_other_format(path)
        raise HarnessError(
            f"The model {display_path(path)} is neither an .onnx file nor an OpenVINO .xml file.",
            "Export it to one of those, or correct the path.",
        )
    return path


def guess_format(path: Path) -> str | None:
    """Return the format of the model at `path` from file names alone, or None if they do not tell.

    No file is opened, and the model need not exist.
    """
    if not path.is_dir():
        return FORMATS.get(path.suffix.lower())
    models = _list_models(path)
    if len(models) != 1:
        return None
    return guess_format(models[0])


def _list_models(folder: Path) -> list[Path]:
    """Return the model files directly in a folder, without hidden files."""
    models = []
    for path in sorted(folder.iterdir()):
        is_hidden = path.name.startswith(".")
        if path.suffix.lower() in FORMATS and not path.is_dir() and not is_hidden:
            models.append(path)
    # An export of a language model has its tokenizer as further .xml files. They count only if nothing else does.
    without_tokenizers = [path for path in models if "tokenizer" not in path.stem]
    merged = [path for path in models if _is_merged_from_others(path, models)]
    return merged or without_tokenizers or models


def _is_merged_from_others(path: Path, models: list[Path]) -> bool:
    """Return whether a file is a merged decoder, and any other models are the two halves that it was merged from."""
    if not path.name.startswith(MERGED_DECODER_STEM):
        return False
    # optimum's quantizer adds the same word to each name, as in decoder_model_merged_quantized.onnx.
    ending = path.name.removeprefix(MERGED_DECODER_STEM)
    family = {stem + ending for stem in (MERGED_DECODER_STEM, DECODER_STEM, DECODER_WITH_PAST_STEM)}
    return {model.name for model in models} <= family


def _find_only_model(folder: Path) -> Path:
    """Return the one model in a folder, and refuse a folder that has none or several."""
    models = _list_models(folder)
    if not models:
        for path in sorted(folder.iterdir()):
            refuse_other_format(path)
        raise HarnessError(
            f"The folder {display_path(folder)} holds no .onnx or .xml file.", "Correct the model's path."
        )
    if len(models) > 1:
        names = quote_names(path.name for path in models)
        raise HarnessError(
            f"The folder {display_path(folder)} holds several models: {names}.",
            "Name the one to use. To gate them together, write a suite with a dict of parts and a `pipeline`.",
        )
    return models[0]


def _import_reader(format_name: str) -> FormatReader:
    """Return the module that reads a format.

    The imports are in here because each reader imports its format's library, which takes a good part of a second.
    """
    if format_name == "onnx":
        from harness.models.onnx import reader as onnx_reader

        return onnx_reader

    from harness.models.openvino import reader as openvino_reader

    return openvino_reader
