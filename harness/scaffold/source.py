"""The Python source of the suite that `harness init` writes.

With data and a recipe, the file looks like this:

    from harness import Suite, checks, data, recipes

    samples = data.Npz("test.npz", inputs={"image": "images"}, labels="labels")
    calibration, evaluation = samples.split(128)
    int8 = recipes.Static(per_channel=True)

    suite = Suite(
        "digits",
        model="digits.onnx",
        calibration=calibration, evaluation=evaluation,
        recipes={"int8": int8},
        checks=[checks.Accuracy(), checks.Fidelity(), checks.Weights(), checks.Memory()],
    )

The source is executed, so any name or path from a user or a model must go into it through `format_literal`.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from harness.data import Dataset
from harness.models.file import ModelFile, open_model
from harness.pipelines.exports import is_export_folder
from harness.scaffold.image_flags import ImageFlags
from harness.suite import SuiteDeclaration, get_declaration

# The name of the recipe for the second model.
SHIPPED = "shipped"

# The names that exporters give to every model, which say nothing about this one.
_GENERIC_MODEL_NAMES = ("model", "openvino_model", "decoder_model_merged", "encoder_model", "openvino_encoder_model")
_NOT_LETTERS_OR_DIGITS = re.compile(r"[\W_]+", re.ASCII)
_MAX_SUITE_NAME_LENGTH = 60
_IMAGE_DATASETS = ("data.ImageFolder(", "data.ImageTable(", "data.Coco(", "data.Yolo(", "data.Masks(")
# Checks that are longer than this together get a line each.
_MAX_CHECKS_LENGTH = 106


class RecipeSource(NamedTuple):
    """A recipe's name, and the lines that assign the recipe to a variable of that name."""

    name: str
    lines: list[str]


class DatasetGuess(NamedTuple):
    """A class in `harness.data`, and how to call it.

    Attributes:
        class_name: The name of the class.
        options: The keyword arguments that follow its path.
        has_labels: Whether its samples have labels.
        path: Its first argument, if that is not the path that the user gave.
    """

    class_name: str
    options: dict[str, Any]
    has_labels: bool
    path: Path | dict[str, Path] | None = None


class NoteKind(Enum):
    """What a note of `harness init` tells the user."""

    FINDING = auto()  # What was read or measured.
    GUESS = auto()
    GAP = auto()  # What the suite does not gate.
    WARNING = auto()


class Note(NamedTuple):
    """One or more sentences for the user about the new suite, and whether they hold if it is run as a stream."""

    kind: NoteKind
    text: str
    holds_for_streams: bool = True


class ShippedModel(NamedTuple):
    """The path of a second model, and whether a sample's result depends on its batch there."""

    path: Path
    is_batch_dependent: bool = False


@dataclass
class SuiteSource:
    """The parts of a suite as source text, which `harness init` fills in and changes until the suite works.

    Attributes:
        target: The file that the suite will be written to.
        model: The suite's model.
        dataset: The expression for the dataset, such as `data.Npz("test.npz")`, or None if there are no data.
        calibration_samples: The number of the dataset's samples to set aside for calibration, if there is a recipe.
        recipe_choices: The recipes that may suit the model. The suite has the first, if there is any.
        checks: The expression for each check, by the check's name.
        notes: What to tell the user about the guesses that were made and the parts that were left out.
        export_folder: The folder of an encoder and a decoder, if that is the model. `model` is then its encoder.
        accuracy_hint: A comment that shows how to gate accuracy. It is written only if the suite has no such check.
        shipped: The model that is gated beside the original, if the user gave one.
        runtime: The expression for the suite's runtime, if it needs another than the default.
        batch_size: The suite's batch size, if it needs another than the default.
        image_flags: What the user has said about the preparation of the images.
        given_shapes: The shapes that the user has given for synthetic inputs.
        given_values: The number with which the user fills an input, by that input's name.
        sorted_classes: The names of the class folders, if nothing but their sorted order says which class each holds.
        has_guessed_scaling: Whether nothing said how the pixels of its images are to be scaled.
        guessed_decoder: The name of the class in `harness.decoders` that `Agreement` was given, if it got one.
        functions: The lines of each function that prepares the samples. They may call NumPy as `np`.
        sound_rate: The number of values in a second of sound, if the samples are that.
        whole_sounds: In that case, the expression for their dataset before any function has cut them.
        has_empty_state: Whether a recurrent model gets zeros for a state that the data do not give.
    """

    target: Path
    model: ModelFile
    dataset: str | None = None
    calibration_samples: int = 0
    recipe_choices: list[RecipeSource] = field(default_factory=list)
    checks: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    export_folder: Path | None = None
    accuracy_hint: list[str] = field(default_factory=list)
    shipped: ShippedModel | None = None
    runtime: str | None = None
    batch_size: int | None = None
    image_flags: ImageFlags = field(default_factory=ImageFlags)
    given_shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    given_values: dict[str, float] = field(default_factory=dict)
    sorted_classes: list[str] = field(default_factory=list)
    has_guessed_scaling: bool = False
    guessed_decoder: str | None = None
    functions: list[Sequence[str]] = field(default_factory=list)
    sound_rate: int = 16_000
    whole_sounds: str | None = None
    has_empty_state: bool = False
    _dataset_call: str = ""

    @property
    def recipe_names(self) -> list[str]:
        """The names of the suite's recipes."""
        names = [choice.name for choice in self.recipe_choices[:1]]
        if self.shipped:
            names.append(SHIPPED)
        return names

    @property
    def has_synthetic_data(self) -> bool:
        """Whether the suite's samples are made up."""
        return self.dataset is not None and self.dataset.startswith("data.Synthetic")

    @property
    def has_text_data(self) -> bool:
        """Whether the suite's samples are tokenized texts."""
        return self.dataset is not None and self.dataset.startswith("data.Text(")

    @property
    def has_image_data(self) -> bool:
        """Whether the suite's samples are made from files of images."""
        return self.dataset is not None and self.dataset.startswith(_IMAGE_DATASETS)

    @property
    def is_slow(self) -> bool:
        """Whether each sample takes seconds, as a window of text does, or a text that is written token by token."""
        return "decoding" in self.checks or self.export_folder is not None

    def open_shipped_file(self) -> ModelFile | None:
        """Open the shipped model, or return None if there is none or it is a folder of several parts."""
        if self.shipped is None or is_export_folder(self.shipped.path):
            return None
        return open_model(self.shipped.path)

    @property
    def shows_accuracy_hint(self) -> bool:
        """Whether the file has the comment that shows how to gate accuracy."""
        return bool(self.accuracy_hint) and "accuracy" not in self.checks

    def add_note(self, kind: NoteKind, text: str) -> None:
        """Add something to tell the user."""
        self.notes.append(Note(kind, text))

    def set_dataset(self, class_name: str, paths: Sequence[Path | dict[str, Path]], options: Mapping[str, Any]) -> None:
        """Give the suite a class of `harness.data`, with these paths as its first arguments."""
        arguments = [self._format_argument(path) for path in paths]
        arguments += [f"{name}={self._format_argument(value)}" for name, value in options.items()]
        self._dataset_call = f"data.{class_name}({', '.join(arguments)})"
        self.dataset = self._dataset_call

    def add_dataset_option(self, name: str, value: Any) -> None:
        """Give one more keyword argument to the class that `set_dataset` chose. Any calls after it stay."""
        assert self.dataset is not None
        later_calls = self.dataset.removeprefix(self._dataset_call)
        self._dataset_call = f"{self._dataset_call.removesuffix(')')}, {name}={self._format_argument(value)})"
        self.dataset = self._dataset_call + later_calls

    def map_samples(self, function: str, definition: Sequence[str] = ()) -> None:
        """Pass the samples through a lambda, or through the function with this name and these lines."""
        self.dataset = f"{self.dataset}.map({function})"
        if definition:
            self.functions.append(definition)

    def _format_argument(self, value: Any) -> str:
        if isinstance(value, Path):
            return self.format_path(value)
        if isinstance(value, dict):
            entries = [f"{format_literal(key)}: {self._format_argument(entry)}" for key, entry in value.items()]
            return "{" + ", ".join(entries) + "}"
        return format_literal(value)

    def execute(self) -> SuiteDeclaration:
        """Run the source as if it were in its file, and return the suite that it declares.

        That way, what is tried is the very text that will be written. It is safe to run, because all that the user gave
        is in it as literals.
        """
        namespace: dict[str, Any] = {"__name__": "first_suite", "__file__": str(self.target.absolute())}
        exec(compile(self.format_source(), str(self.target), "exec"), namespace)
        return get_declaration(namespace["suite"])

    def execute_dataset(self) -> tuple[Dataset, Path]:
        """Return all of the suite's samples, and the folder at which their paths start."""
        suite = replace(self, recipe_choices=[], checks={"weights": "checks.Weights()"}).execute()
        assert suite.evaluation is not None  # Only a suite with data is asked.
        return suite.evaluation, suite.root

    def add_first_check(self, name: str, source: str) -> None:
        """Put a check in front of the others."""
        self.checks = {name: source, **self.checks}

    def format_source(self) -> str:
        """Return the text of the suite's file."""
        lines = [self._format_import(), ""]
        if self.functions:
            lines = ["import numpy as np", "", *lines, ""]
        for function in self.functions:
            lines += [*function, "", ""]
        definitions = self._list_definitions()
        if definitions:
            lines += [*definitions, ""]
        if self.shows_accuracy_hint:
            lines += [*self.accuracy_hint, ""]
        lines.append("suite = Suite(")
        for argument in self._list_suite_arguments():
            lines.append(f"    {argument},")
        lines.append(")")
        return "\n".join(lines) + "\n"

    def format_path(self, path: Path) -> str:
        """Write a path as a literal. It starts at the suite's file if the two have a folder in common.

        Otherwise it is absolute, since a relative path would have to climb all the way to the root.
        """
        # Unlike `Path.resolve`, `abspath` removes ".." without following links.
        absolute_path = Path(os.path.abspath(path))  # noqa: PTH100
        suite_folder = Path(os.path.abspath(self.target)).parent  # noqa: PTH100
        # The first part of an absolute path is the root, and the second is the top folder.
        shares_top_folder = absolute_path.parts[:2] == suite_folder.parts[:2]
        if not shares_top_folder:
            return format_literal(absolute_path.as_posix())
        relative_path = Path(os.path.relpath(absolute_path, suite_folder))
        return format_literal(relative_path.as_posix())

    @property
    def _has_calibration(self) -> bool:
        return bool(self.recipe_choices) and self.calibration_samples > 0

    def _format_import(self) -> str:
        names = ["Suite", "checks"]
        if self.dataset:
            names.append("data")
        for module in ("decoders", "metrics"):
            if any(f"{module}." in check for check in self.checks.values()):
                names.append(module)
        if self.recipe_names:
            names.append("recipes")
        if self.runtime:
            names.append("runtimes")
        return "from harness import " + ", ".join(names)

    def _list_definitions(self) -> list[str]:
        """Return the lines between the import and the suite, which define its data and its recipe."""
        lines = []
        if self.dataset:
            lines.append(f"samples = {self.dataset}")
        if self._has_calibration:
            lines.append(f"calibration, evaluation = samples.split({self.calibration_samples})")
        if self.recipe_choices:
            lines += self.recipe_choices[0].lines
        if self.shipped:
            options = ", batch_dependent=True" if self.shipped.is_batch_dependent else ""
            lines.append(f"{SHIPPED} = recipes.Prebuilt({self.format_path(self.shipped.path)}{options})")
        return lines

    def _list_suite_arguments(self) -> list[str]:
        """Return the text of each line of arguments in the call of `Suite`."""
        name = choose_suite_name(self.model.path)
        arguments = [format_literal(name), f"model={self.format_path(self.export_folder or self.model.path)}"]
        if self._has_calibration:
            arguments.append("calibration=calibration, evaluation=evaluation")
        elif self.dataset:
            arguments.append("evaluation=samples")
        if self.recipe_names:
            entries = ", ".join(f'"{name}": {name}' for name in self.recipe_names)
            arguments.append(f"recipes={{{entries}}}")
        if self.runtime:
            arguments.append(f"runtimes=[{self.runtime}]")
        if self.batch_size:
            arguments.append(f"batch_size={self.batch_size}")
        checks = ", ".join(self.checks.values())
        if len(checks) > _MAX_CHECKS_LENGTH:
            checks = "".join(f"\n        {check}," for check in self.checks.values()) + "\n    "
        arguments.append(f"checks=[{checks}]")
        return arguments


def choose_suite_name(model: Path) -> str:
    """Make a suite's name from the path of its model, with only lower-case ASCII letters, digits and underscores.

    An export is often called just `model`. Its folder then gives the name, unless that is the working folder.
    """
    folder = model.absolute().parent
    name = model.stem
    if name.lower() in _GENERIC_MODEL_NAMES and folder != Path.cwd():
        name = folder.name
    name = _NOT_LETTERS_OR_DIGITS.sub("_", name).strip("_").lower()
    return name[:_MAX_SUITE_NAME_LENGTH] or "model"


def format_literal(value: Any) -> str:
    """Write a value as a Python literal. Printable text gets double quotes, as code formatters prefer."""
    if isinstance(value, dict):
        items = ", ".join(f"{format_literal(key)}: {format_literal(entry)}" for key, entry in value.items())
        return "{" + items + "}"
    if isinstance(value, list):
        entries = ", ".join(format_literal(entry) for entry in value)
        return f"[{entries}]"
    if isinstance(value, str) and value.isprintable():
        # For printable text, a JSON string is a Python string too.
        return json.dumps(value, ensure_ascii=False)
    return ascii(value)
