"""The models of a run once they are on disk: a `BuiltModel` is one file, and a `BuiltPipeline` has several parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import xxhash

from harness.core.batch import Pipeline
from harness.core.names import add_part
from harness.core.text import display_path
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
        notes: What its recipe had to tell the user.
    """

    file: ModelFile
    title: str
    calibration: str | None = None
    notes: Sequence[str] = ()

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
        unused_file: A model file in the folder of its export that is none of the parts, if there is one.
    """

    parts: Mapping[str, BuiltModel]
    title: str
    function: Pipeline
    text_writer: TextWriter | None = None
    unused_file: Path | None = None

    @property
    def notes(self) -> list[str]:
        """What the user is to know about it and its parts."""
        notes = []
        for name, part in self.parts.items():
            notes += [add_part(name, note) for note in part.notes]
        if self.unused_file is not None:
            notes.append(
                f"{display_path(self.unused_file)} is not gated, since the two decoders beside it are. "
                'If you ship it, give the model as {"encoder": PATH, "decoder": PATH}. If not, move it away.'
            )
        return notes

    @property
    def driver(self) -> PipelineDriver:
        """The driver that runs it."""
        return PipelineDriver(self.function, {name: part.file.signature for name, part in self.parts.items()})

    @property
    def companion_digests(self) -> dict[str, str]:
        """The digests of the files beside the parts that decide the outputs, by what a failure calls each."""
        if self.text_writer is None:
            return {}
        settings_digest = xxhash.xxh3_64_hexdigest(repr(self.function).encode())
        return {"tokenizer": self.text_writer.digest, "generation settings": settings_digest}

    @property
    def digests(self) -> dict[str, str]:
        """The digest of each part and of each of those files, by what a failure calls it."""
        return {f"part {name}": part.digest for name, part in self.parts.items()} | self.companion_digests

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
