"""A first suite for a model. It is tried on a few samples, and loses the parts that do not work."""

import json
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL
from harness.core.text import shown
from harness.data.dataset import at_most, size_of
from harness.data.images import IMAGENET_MEAN, IMAGENET_STD, image_options
from harness.data.npz import guessed_arrays
from harness.data.table import is_plain
from harness.engine.subject import observe
from harness.engine.workbench import Workbench
from harness.models.file import ModelFile
from harness.recipes.proof import quantization
from harness.suite import Case, declaration_of

_TRIED_SAMPLES = 4
_FREE_SIZE = 128
_FOR_TRANSFORMERS = [
    'int8 = recipes.Static(op_types_to_quantize=["MatMul", "Gemm"], matmul_const_b_only=True, per_channel=True,',
    '                      op_types_to_exclude_output_quantization=["MatMul", "Gemm"],',
    "                      smooth_quant=True, smooth_quant_alpha=0.8)",
]


@dataclass(frozen=True)
class TextColumns:
    tokenizer: Path | None = None
    text: list[str | int] | None = None
    label: str | int | None = None


@dataclass
class Starter:
    """The parts of the suite as source text. `notes` are for the user."""

    target: Path
    model: ModelFile
    data: str | None = None
    calibration: int = 0
    recipe: list[str] = field(default_factory=list)
    checks: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def source(self) -> str:
        arguments = [_literal(name_for(self.model.path)), f"model={self.path(self.model.path)}"]
        lines = [f"samples = {self.data}"] if self.data else []
        if self.recipe:
            lines += [f"calibration, evaluation = samples.split({self.calibration})", *self.recipe]
            arguments += ["calibration=calibration, evaluation=evaluation", 'recipes={"int8": int8}']
        elif self.data:
            arguments.append("evaluation=samples")
        arguments.append(f"checks=[{', '.join(self.checks.values())}]")
        names = ["Suite", "checks", *["data"] * bool(self.data), *["recipes"] * bool(self.recipe)]
        head = [f"from harness import {', '.join(names)}", "", *lines, *[""] * bool(lines)]
        return "\n".join([*head, "suite = Suite(", *(f"    {argument}," for argument in arguments), ")", ""])

    def path(self, path: Path) -> str:
        """From the suite's file, where they have a folder in common."""
        full, home = Path(os.path.abspath(path)), Path(os.path.abspath(self.target)).parent  # noqa: PTH100
        near = full.parts[:2] == home.parts[:2]
        return _literal(Path(os.path.relpath(full, home) if near else full).as_posix())


def name_for(model: Path) -> str:
    """An export is often called just `model`, and its folder says more."""
    generic = model.stem.lower() in ("model", "openvino_model") and model.absolute().parent != Path.cwd()
    word = model.absolute().parent.name if generic else model.stem
    return re.sub(r"[\W_]+", "_", word, flags=re.ASCII).strip("_").lower()[:60] or "model"


def starter(
    model: ModelFile, data: Path | None, columns: TextColumns, target: Path, progress: Callable[[str], None]
) -> Starter:
    draft = Starter(target, model, checks={"weights": "checks.Weights()", "memory": "checks.Memory()"})
    if data is None and any(model.path.parent.glob("test_data_set_*")):
        data = model.path.parent
    if data is None:
        _without_data(draft)
    else:
        labelled = _with_data(draft, data, columns)
        draft.checks = {"fidelity": "checks.Fidelity()", **draft.checks}
        draft.checks = {"accuracy": "checks.Accuracy()", **draft.checks} if labelled else draft.checks
        _with_recipe(draft)
    while failure := _first_failure(draft, progress):
        case, error = failure
        if case.recipe != ORIGINAL:
            draft.recipe, part = [], "the int8 recipe"
        elif case.check.name in ("accuracy", "memory"):
            part = draft.checks.pop(case.check.name)
        else:
            raise error
        draft.notes.append(f"Left out {part}. {error.problem} {error.remedy}")
    return draft


def _without_data(draft: Starter) -> None:
    draft.notes.append("With no data, it gates weights and memory. Give --data to gate the outputs too.")
    ports = [port for port in draft.model.signature.inputs if port.shape and None in port.shape[1:]]
    shapes = {
        port.name: (port.shape[0] or 1, *(n or _FREE_SIZE for n in port.shape[1:])) for port in ports if port.shape
    }
    if shapes:
        draft.checks["memory"] = f"checks.Memory(input_shapes={_literal(shapes)})"
        draft.notes.append(f"It measures memory with {_FREE_SIZE} for each free dimension. Put in the sizes you serve.")


def _with_data(draft: Starter, path: Path, columns: TextColumns) -> bool:
    """Whether they have labels."""
    ports, options = draft.model.signature.inputs, dict[str, Any]()
    if not path.exists():
        raise HarnessError(f"The data {shown(path)} do not exist.", "Correct the path.")
    if path.suffix.lower() == ".npz":
        inputs, labels = guessed_arrays(path, [port.name for port in ports])
        kind, options = "Npz", {"inputs": inputs} | ({"labels": labels} if labels else {})
    elif path.is_dir() and any(path.glob("test_data_set_*")):
        kind = "TestDataSets"
    elif path.is_dir():
        if len(ports) != 1 or (found := image_options(ports[0].shape)) is None:
            raise HarnessError(
                f"{shown(path)} is taken for a folder of images, which the model does not take.", "Give an .npz file."
            )
        in_colour = "channels" not in found
        kind, options = "ImageFolder", found | ({"mean": IMAGENET_MEAN, "std": IMAGENET_STD} if in_colour else {})
        guess = "ImageNet's" if in_colour else "from 0 to 1"
        draft.notes.append(f"The images' scaling is a guess: {guess}. Make it that of the model's training.")
    else:
        kind, options = "Text", _text_options(draft, columns)
        if columns.label is None and not is_plain(path):
            draft.notes.append("It gates no accuracy. If the table has labels, name their column with --label.")
    given = (f"{name}={draft.path(x) if isinstance(x, Path) else _literal(x)}" for name, x in options.items())
    draft.data = f"data.{kind}({', '.join([draft.path(path), *given])})"
    has_classes = kind == "ImageFolder" and any(entry.is_dir() for entry in path.iterdir())
    return has_classes or "labels" in options or "label" in options


def _text_options(draft: Starter, columns: TextColumns) -> dict[str, Any]:
    beside = (folder / "tokenizer.json" for folder in draft.model.path.absolute().parents[:2])
    if (tokenizer := columns.tokenizer or next(filter(Path.exists, beside), None)) is None:
        raise HarnessError(
            "The data are taken for text, and no tokenizer.json lies beside the model.",
            "Give --tokenizer; or give an .npz file, a folder of images or a folder of test_data_set_* as the data.",
        )
    length = (draft.model.signature.inputs[0].shape or (None,))[-1]
    text = columns.text[0] if columns.text and len(columns.text) == 1 else columns.text
    options = {
        "tokenizer": tokenizer,
        "text": text,
        "label": columns.label,
        "max_length": length,
        "pad": length and True,
    }
    return {name: value for name, value in options.items() if value is not None}


def _with_recipe(draft: Starter) -> None:
    model, suite = draft.model, _declared(draft)
    draft.calibration = min(size_of(suite.evaluation, suite.root) // 3, 128)
    graph = model.reader.graph(model.path)
    if model.format == "onnx" and draft.calibration and not quantization(graph):
        draft.recipe = ["int8 = recipes.Static(per_channel=True)"]
        if any(node.op == "Softmax" and node.outputs[0] not in graph.outputs for node in graph.nodes):
            draft.recipe = _FOR_TRANSFORMERS


def _declared(draft: Starter) -> Any:
    """What is tried is the very text that will be written. All that users gave is in it as literals."""
    namespace: dict[str, Any] = {"__name__": "starter", "__file__": str(draft.target.absolute())}
    exec(compile(draft.source(), str(draft.target), "exec"), namespace)
    return declaration_of(namespace["suite"])


def _first_failure(draft: Starter, progress: Callable[[str], None]) -> tuple[Case, HarnessError] | None:
    suite = _declared(draft)
    few = {
        part: at_most(data, _TRIED_SAMPLES) for part in ("calibration", "evaluation") if (data := getattr(suite, part))
    }
    with tempfile.TemporaryDirectory(prefix="harness-") as folder:
        bench = Workbench(Path(folder), progress)
        # Fidelity first, since data that do not fit are no fault of another check.
        for case in sorted(
            replace(suite, **few).cases(), key=lambda c: (c.recipe != ORIGINAL, c.check.name != "fidelity")
        ):
            try:
                observe(case, bench)
            except HarnessError as error:
                return case, error
    return None


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) and value.isprintable() else ascii(value)
