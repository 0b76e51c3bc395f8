"""An unchanged run decodes and measures nothing, and any edit is still seen."""

import os

import numpy as np
import pytest
from PIL import Image

from harness.checks import weights
from harness.checks.memory import sizing
from harness.data.readers import images
from tests.support import models

# Each runs a gate several times.
pytestmark = pytest.mark.slow


@pytest.fixture
def declare(project):
    pixels, labels = models.digits()
    for number in range(12):
        path = project.path / f"val/{labels[number] % 2}/{number}.bmp"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((pixels[number, 0] * 15).astype(np.uint8)).save(path)

    def declare(options="", suffix="", split=4, **arguments):
        dataset = f'data.ImageFolder("val", channels="L", {options}){suffix}'
        before = f"calibration, evaluation = {dataset}.split({split})"
        recipes = '{"int8": recipes.Static()}'
        project.suite(before, calibration="calibration", evaluation="evaluation", recipes=recipes, **arguments)

    return declare


def test_an_unchanged_run_decodes_no_image_and_counts_no_weight(project, declare, monkeypatch):
    declare()
    project.record()
    recorded = project.files()
    for module, name in ((images.Preprocessing, "apply"), (weights, "measure_weights"), (sizing, "measure_footprint")):
        monkeypatch.setattr(module, name, None)
    assert (project.gate().status, project.record().status, project.files()) == (0, 0, recorded)
    assert project.gate("--harness-no-cache").status == 1


def test_an_unchanged_run_imports_no_model_library(project, declare):
    declare()
    project.record()
    banned = {"ml_dtypes", "onnx", "onnxruntime", "openvino"}
    (project.path / "conftest.py").write_text(
        f"import sys\ndef pytest_unconfigure(): print('imported', sorted({banned} & set(sys.modules)))"
    )
    run = project.command("check")
    assert (run.returncode, "imported []" in run.stdout) == (0, True), run.stdout


@pytest.mark.parametrize(("is_cut_short", "said"), [(True, "model.bin"), (False, "sparsity")])
def test_the_weights_file_of_a_known_model_is_still_looked_at(project, is_cut_short, said):
    models.to_ir(project.model, project.path / "model.xml")
    project.suite(model='"model.xml"', checks="[checks.Weights()]")
    project.record()
    weights_file = project.path / "model.bin"
    if is_cut_short:
        weights_file.write_bytes(weights_file.read_bytes()[:100])
    else:
        models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.5))
        models.to_ir(project.shipped, project.path / "pruned.xml")
        weights_file.write_bytes((project.path / "pruned.bin").read_bytes())
    assert said in project.gate().only_failure()


def keep_time(path, edit):
    status = path.stat()
    edit(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


EDITS = {
    "an option": lambda project, declare: declare("mean=0.3"),
    "the split": lambda project, declare: declare(split=5),
    "a label": lambda project, declare: next(project.path.glob("val/0/*")).rename(project.path / "val/1/moved.bmp"),
    "a weight": lambda project, declare: keep_time(
        project.model, lambda path: models.edit_weight(path, "conv2.weight", models.pruned(0.5))
    ),
    "a budget": lambda project, declare: declare(
        checks="[checks.Accuracy(), checks.Fidelity(), checks.Weights(), checks.Memory(max_weights={'int8': 100})]"
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_fails_as_it_does_without_the_cache(project, declare, edit):
    declare()
    project.record()
    EDITS[edit](project, declare)
    with_cache = project.gate().failed
    assert with_cache
    assert with_cache == project.gate("--harness-no-cache").failed


def test_an_edit_to_a_preprocessing_function_is_seen(project, declare):
    declare(suffix=".map(lambda image: image * 16)")
    project.record()
    declare(suffix=".map(lambda image: image * 15)")
    assert "fidelity[original]" in project.gate().failed


def test_memory_follows_the_shape_of_the_first_sample(project):
    models.save(project.model, [models.node("Relu", "x", "y")], {"x": ["n", "length"]}, {"y": ["n", "length"]})
    peaks = []
    for length in (10, 20, 10):
        project.suite(evaluation=f"[np.ones({length}, 'f')]", checks="[checks.Memory()]")
        project.refresh(accept="another length", allow_worse=True)
        peaks.append(project.baseline("net/original/memory")["metrics"]["peak_activation_bytes"])
    # The Relu works in place, on four bytes for each value.
    assert peaks == [40, 80, 40]


OWN_CHECK = """
    from pathlib import Path

    class Size{base}:
        name = "size"
        {member}

        def measure(self, subject):
            with Path("log").open("a") as log:
                log.write("m")
            {statement}
            return checks.Observation({{"bytes": subject.path.stat().st_size}}, {{"bytes": checks.Tolerance()}})
"""


@pytest.mark.parametrize(
    ("parts", "log"),
    [
        ({"member": "cache_key = '1'"}, "m"),
        ({}, "mm"),
        ({"member": "cache_key = '1'", "statement": "list(subject.batches())"}, "mm"),
        ({"base": "(checks.Weights)"}, "mm"),
    ],
    ids=["with a key", "without", "it reads outputs", "it only inherits ours"],
)
def test_a_check_of_the_users_is_cached_only_if_it_says_so(project, parts, log):
    project.suite(OWN_CHECK.format(**{"base": "", "member": "", "statement": "", **parts}), checks="[Size()]")
    project.record()
    assert (project.gate().status, (project.path / "log").read_text()) == (0, log)


def test_suites_with_the_same_content_share_their_work_under_any_names(project):
    project.write(
        """
        from pathlib import Path

        class Copy:
            key = "1"

            def build(self, model, calibration):
                with Path(__file__).with_name("log").open("a") as log:
                    log.write("b")
                return model

        Suite("one", "model.onnx", recipes={"a": Copy()})
        Suite("two", "shipped.onnx", recipes={"b": Copy(), "c": Copy()})
        """
    )
    project.record()
    assert (project.path / "log").read_text() == "b"


@pytest.mark.parametrize(
    ("source", "arguments"),
    [("HERE / '{}/model.onnx'", []), ("collections.UserString(HERE / '{}/model.onnx')", ["--harness-no-cache"])],
    ids=["paths that differ only in their folder", "a library's object, with the cache off"],
)
def test_two_recipes_with_one_key_do_not_get_each_others_model(project, source, arguments):
    for folder in ("sound", "pruned"):
        (project.path / folder).mkdir()
        (project.path / folder / "model.onnx").write_bytes(project.model.read_bytes())
    models.edit_weight(project.path / "pruned/model.onnx", "conv2.weight", models.pruned(0.5))
    recipe = """
        import collections, pathlib
        HERE = pathlib.Path(__file__).parent

        class Take:
            key = "1"

            def __init__(self, source):
                self.source = source

            def build(self, model, calibration):
                return str(self.source)
    """
    named = f"{{'a': Take({source.format('sound')}), 'b': Take({source.format('pruned')})}}"
    project.suite(recipe, recipes=named, checks="[checks.Weights()]")
    project.record(*arguments)
    assert [project.baseline(f"net/{name}/weights")["layers"][1]["sparsity"] for name in "ab"] == [0, 0.5]
