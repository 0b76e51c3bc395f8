"""The models of a run once they are on disk: a `BuiltModel` is one file, and a `BuiltPipeline` has several parts."""

from collections.abc import Mapping
from dataclasses import dataclass

import xxhash

from harness.core.batch import Pipeline
from harness.models.file import ModelFile
from harness.pipelines.driver import PipelineDriver
from harness.pipelines.generation import TextWriter


@dataclass(frozen=True)
class BuiltModel:
    """One of a suite's models, or one part of a pipeline, ready to be loaded.

    Attributes:
        file: The model on disk.
        title: What messages call the model, such as "the int8 model built from model.onnx".
        calibration: The fingerprint of the calibration data that its recipe got, as text, or None if it got none.
    """

    file: ModelFile
    title: str
    calibration: str | None = None

    @property
    def digest(self) -> str:
        """A digest of its files."""
        return self.file.digest

    @property
    def format(self) -> str:
        """Its format: "onnx" or "ir"."""
        return self.file.format

    @property
    def random_node(self) -> str | None:
        """The name of a node that draws random numbers, if it has one."""
        return self.file.random_node


@dataclass(frozen=True)
class BuiltPipeline:
    """A model of several parts, ready to be loaded. It has the properties of a `BuiltModel`, apart from `file`.

    Attributes:
        parts: The parts by name, in the user's order.
        title: What messages call the pipeline.
        function: The function that calls the parts for a sample.
        text_writer: The last step of the built-in function, or None for a user's.
    """

    parts: Mapping[str, BuiltModel]
    title: str
    function: Pipeline
    text_writer: TextWriter | None = None

    @property
    def driver(self) -> PipelineDriver:
        """The driver that runs it."""
        return PipelineDriver(self.function, {name: part.file.signature for name, part in self.parts.items()})

    @property
    def digests(self) -> dict[str, str]:
        """The digest of each part, and of each other file that decides the outputs, by what a failure calls it."""
        digests = {f"part {name}": part.digest for name, part in self.parts.items()}
        if self.text_writer is not None:
            digests["tokenizer"] = self.text_writer.digest
            digests["generation settings"] = xxhash.xxh3_64_hexdigest(repr(self.function).encode())
        return digests

    @property
    def digest(self) -> str:
        """One digest of all of those."""
        return xxhash.xxh3_64_hexdigest(repr(sorted(self.digests.items())).encode())

    @property
    def calibration(self) -> str | None:
        """The fingerprint of the calibration data, if the recipe of any part got them."""
        return next((part.calibration for part in self.parts.values() if part.calibration), None)

    @property
    def format(self) -> str:
        """The format that a runtime must know to run all parts. One that runs an IR runs ONNX too."""
        formats = {part.format for part in self.parts.values()}
        return "ir" if "ir" in formats else "onnx"

    @property
    def random_node(self) -> str | None:
        """The name of a node that draws random numbers, if any part has one."""
        return next((part.random_node for part in self.parts.values() if part.random_node), None)
