import functools
import json
import os
import platform
import subprocess
import sys
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

import harness
from harness import Suite, data, postprocess, recipes, runtimes
from harness.core.cache_settings import CacheSettings
from harness.engine.cache import keys
from harness.engine.cache.storage import Cache
from harness.engine.runner import ModelRunner
from harness.models.file import open_model
from harness.recipes.options import get_default_options
from harness.suite import get_declaration
from tests.support import models
from tests.support.emulator import find_oldest_usable_processor, make_emulator_prefix
from tests.support.models import node

KEY = "0" * 32


def filling(content, calls=None):
    def make(folder):
        (folder / "inner").mkdir()
        (folder / "inner/file").write_bytes(content)
        if calls is not None:
            calls.append(1)
        return len(content)

    return make


def fetched(cache, tmp_path_factory, make, key=KEY):
    folder = tmp_path_factory.mktemp("out")
    return cache.restore_or_make(key, folder, make), (folder / "inner/file").read_bytes()


@given(st.data())
def test_a_damaged_entry_is_never_used(tmp_path_factory, drawn):
    cache, content = Cache(tmp_path_factory.mktemp("cache"), 10**6), bytes(range(200))
    fetched(cache, tmp_path_factory, filling(content))
    entry = bytearray((path := cache.folder / f"{KEY}.zip").read_bytes())
    place = drawn.draw(st.integers(0, len(entry) - 1))
    entry[place] ^= drawn.draw(st.integers(1, 255))
    path.write_bytes(entry[: drawn.draw(st.sampled_from([place, None]))])
    assert fetched(cache, tmp_path_factory, filling(content)) == (200, content)
    assert fetched(cache, tmp_path_factory, None) == (200, content)


def damaged_copies(entry):
    for place in range(len(entry)):
        yield entry[:place]
        # In the right byte, these mark a member as encrypted, deflated, patched or in LZMA, or make an offset huge.
        for bits in (0x01, 0x08, 0x20, 0x0E, 0x80):
            yield entry[:place] + bytes([entry[place] ^ bits]) + entry[place + 1 :]


@pytest.mark.slow
@pytest.mark.parametrize("zip64", [False, True], ids=["small", "as if over 2 GB"])
def test_an_entry_that_is_cut_or_changed_at_any_byte_is_rebuilt(tmp_path, monkeypatch, zip64):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    cache, target = Cache(tmp_path / "cache", 10**6), tmp_path / "out"
    target.mkdir()

    def make(folder):
        return (folder / "é").write_bytes(b"content")

    cache.restore_or_make(KEY, target, make)
    entry = cache.folder / f"{KEY}.zip"
    # With no room, it spends no time on storing the entry again.
    full_cache = Cache(cache.folder, 0)
    for damaged in damaged_copies(entry.read_bytes()):
        entry.write_bytes(damaged)
        (target / "é").unlink()
        assert full_cache.restore_or_make(KEY, target, make) == 7
        assert {path.name: path.read_bytes() for path in target.iterdir()} == {"é": b"content"}


NOTE = {"key": KEY, "files": ["inner/file"], "value": 3}


def write_entry(folder, note):
    with zipfile.ZipFile(folder / f"{KEY}.zip", "w") as archive:
        if note is not None:
            archive.writestr(".entry.json", note if isinstance(note, bytes) else json.dumps(note))
        archive.writestr("inner/file", b"old")


@pytest.mark.parametrize(
    "note",
    [
        None,
        b"",
        b"\xff",
        pytest.param(b"[" * 100_000, id="deep"),
        [],
        7,
        *({name: value for name, value in NOTE.items() if name != missing} for missing in NOTE),
        {**NOTE, "key": "1" * 32},
        *({**NOTE, "files": files} for files in (None, 7, [], [7], [[]], ["other"], "inner/file")),
    ],
    ids=str,
)
def test_a_sound_zip_file_with_a_wrong_note_is_rebuilt(tmp_path, tmp_path_factory, note):
    cache = Cache(tmp_path, 10**6)
    write_entry(tmp_path, NOTE)
    assert fetched(cache, tmp_path_factory, None) == (3, b"old")
    write_entry(tmp_path, note)
    assert fetched(cache, tmp_path_factory, filling(b"fresh")) == (5, b"fresh")
    assert fetched(cache, tmp_path_factory, None) == (5, b"fresh")


@pytest.mark.parametrize("bug", [AttributeError, KeyError, RuntimeError, TypeError, ValueError])
def test_a_bug_does_not_pass_for_a_damaged_entry(tmp_path, tmp_path_factory, monkeypatch, bug):
    def extractall(*arguments):
        raise bug("not about the entry")

    write_entry(tmp_path, NOTE)
    monkeypatch.setattr(zipfile.ZipFile, "extractall", extractall)
    with pytest.raises(bug, match="not about the entry"):
        fetched(Cache(tmp_path, 10**6), tmp_path_factory, filling(b"fresh"))


def test_it_drops_what_was_used_longest_ago_and_no_file_of_another(tmp_path, tmp_path_factory):
    cache, calls = Cache(tmp_path, 25_000), []
    (tmp_path / "notes.zip").write_bytes(bytes(50_000))
    (draft := tmp_path / f".{'0' * 16}.tmp").touch()
    os.utime(draft, (0, 0))
    for letter in "abac":
        fetched(cache, tmp_path_factory, filling(bytes(10_000), calls), letter * 32)
        time.sleep(0.02)
    fetched(cache, tmp_path_factory, filling(bytes(30_000)), "d" * 32)
    assert (len(calls), sorted(path.name[0] for path in tmp_path.iterdir())) == (3, ["a", "c", "n"])


CHURN = """
import itertools, sys, tempfile
from pathlib import Path
from harness.engine.cache.storage import Cache

print(flush=True)
for turn in itertools.cycle(range(5)):
    content = bytes([turn]) * 300_000
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        cache = Cache(Path(sys.argv[1], "cache"), 10**6)
        cache.restore_or_make(str(turn) * 32, Path(folder), lambda to: (to / "f").write_bytes(content))
        assert Path(folder, "f").read_bytes() == content
"""


def test_processes_that_share_it_and_are_killed_at_any_point(tmp_path):
    for pause in (0.05, 0.13, 0.31):
        children = [subprocess.Popen([sys.executable, "-c", CHURN, tmp_path], stdout=subprocess.PIPE) for _ in range(3)]
        for child in children:
            child.stdout.readline()
        time.sleep(pause)
        for child in children:
            child.kill()
            child.communicate()
        assert [child.returncode for child in children] == [-9] * 3


@dataclass
class Keyed:
    key: str

    def build(self, model, calibration):
        return model


OTHER_VALUES = {
    "activation_type": "qint8",
    "weight_type": "quint8",
    "quant_format": "qoperator",
    "calibration_method": "entropy",
    "op_per_channel_axis": {"MatMul": 0},
    "tensor_quant_overrides": {"x": [{"rmin": 0}]},
}
BASE = {"calibration_method": "percentile", "smooth_quant": True, "calib_moving_average": True}


@pytest.mark.parametrize("option", get_default_options(recipes.Static))
def test_every_option_changes_the_key(option):
    now = BASE.get(option, get_default_options(recipes.Static)[option])
    by_type = {bool: lambda: not now, list: lambda: ["Conv"], int: lambda: now + 1, float: lambda: now * 0.9}
    other = OTHER_VALUES[option] if option in OTHER_VALUES else by_type.get(type(now), lambda: 0.5)()
    model = open_model(models.DIGITS)
    assert keys.make_build_key(recipes.Static(**BASE), model, "") != keys.make_build_key(
        recipes.Static(**{**BASE, option: other}), model, ""
    )


def shifted(outputs, inputs):
    return outputs[0] + 1


shifted.key = "1"
INPUTS = {
    "weight": st.sampled_from([1, 2]),
    "external": st.booleans(),
    "recipe": st.sampled_from(["1", "2"]),
    "calibration": st.sampled_from([1, 2]),
    "preprocessing": st.sampled_from([1, 2]),
    "label": st.sampled_from([None, 0, 1]),
    "swapped": st.booleans(),
    "order": st.sampled_from([1, -1]),
    "batch_size": st.sampled_from([None, 1]),
    "runtime": st.sampled_from([runtimes.OnnxRuntime(), runtimes.OnnxRuntime(portable=False), runtimes.OpenVINO()]),
    "postprocess": st.sampled_from([None, shifted, postprocess.mean_pooling]),
    "instructions": st.sampled_from(["ALL", "AVX2"]),
    "library": st.sampled_from(["onnxruntime_gpu-1.0.dist-info", "onnxruntime_gpu-1.1.dist-info"]),
    "processor": st.sampled_from(["avx2", "vnni"]),
    "code": st.sampled_from(["1", "2"]),
}
SURROUNDINGS = {"_list_distributions": "library", "_list_processor_features": "processor", "_digest_code": "code"}


def keys_asked_for(folder, choice):
    """Of building the model and of running it. The work itself is not done."""
    import onnx

    asked, weight = [], {"w": np.full((2, 2), choice["weight"], np.float32)}
    nodes = [node("MatMul", "a w", "p"), node("Sub", "p b", "y")]
    model = models.save(folder / "m.onnx", nodes, {"a": ["n", 2], "b": ["n", 2]}, {"y": ["n", 2]}, weight)
    if choice["external"]:
        onnx.save(onnx.load(model), model, save_as_external_data=True, location="m.data", size_threshold=0)

    def restore_or_make(self, key, target, make):
        if make.__name__ not in ("run_recipe", "write_outputs"):
            return make(target)
        asked.append(key)
        if len(asked) == 1:
            return [open_model(model).copy_to(target).name, []]
        return [(1, "", "", ""), False, False, None]

    def samples(factor):
        names = "ba" if choice["swapped"] else "ab"
        feeds = [{names[0]: np.full(2, n), names[1]: np.zeros(2)} for n in (1, 2)][:: choice["order"]]
        labelled = [feed if choice["label"] is None else (feed, choice["label"]) for feed in feeds]
        return data.Samples(labelled, key="the same").map(lambda x: {name: x[name] * factor for name in x})

    arguments = {name: choice[name] for name in ("batch_size", "postprocess")}
    parts = {"calibration": samples(choice["calibration"]), "evaluation": samples(choice["preprocessing"])}
    suite = get_declaration(Suite("keys", model, recipes={"r": Keyed(choice["recipe"])}, **parts, **arguments))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Cache, "restore_or_make", restore_or_make)
        patch.setenv("ONEDNN_MAX_CPU_ISA", choice["instructions"])
        for function, name in SURROUNDINGS.items():
            patch.setattr(keys, function, lambda name=name: [choice[name]])
        ModelRunner(folder / "scratch", cache_settings=CacheSettings(folder, 1)).run(suite, "r", choice["runtime"])
    return asked


@pytest.mark.slow
@pytest.mark.parametrize("name", INPUTS)
@settings(max_examples=4)
@given(st.fixed_dictionaries(INPUTS), st.data())
def test_changing_any_input_changes_the_key(tmp_path_factory, name, choice, drawn):
    other = drawn.draw(INPUTS[name])
    assume(other != choice[name])
    first, again, second = (
        keys_asked_for(tmp_path_factory.mktemp("keys"), c) for c in (choice, choice, {**choice, name: other})
    )
    assert first == again
    if name in ("recipe", "calibration"):
        assert first[0] != second[0]
    else:
        assert first[1] != second[1]


@pytest.mark.slow
def test_every_source_file_of_the_package_is_in_the_key(monkeypatch):
    sources = list(Path(harness.__file__).parent.rglob("*.py"))
    assert Path(keys.__file__) in sources

    def digest_with_change_in(changed):
        monkeypatch.setattr(Path, "read_bytes", lambda path: bytes(path) if path == changed else b"")
        return keys._digest_code.__wrapped__()

    digests = {digest_with_change_in(path) for path in (None, *sources)}
    assert len(digests) == 1 + len(sources)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="The emulated processors are x86.")
def test_an_emulated_processor_has_another_key():
    def key_under(emulator=()):
        script = "from harness.engine.cache import keys; print(keys.make_key([]))"
        return subprocess.run([*emulator, sys.executable, "-c", script], capture_output=True, check=True).stdout

    native = key_under()
    avx2 = key_under(make_emulator_prefix("AVX2 only"))
    oldest_processor = find_oldest_usable_processor()
    oldest = key_under(make_emulator_prefix(oldest_processor))
    assert native == key_under()
    assert oldest not in (native, avx2)
    # A real processor with nothing above AVX2 is at the same level as the emulated one.
    if "avx512f" in Path("/proc/cpuinfo").read_text():
        assert avx2 != native


def test_a_keyed_subclass_is_keyed_by_the_content_of_its_overrides(tmp_path):
    class Mine(recipes.Static):
        key = "1"

    def key_with(highest):
        (path := tmp_path / "overrides.json").write_text(json.dumps({"image": [{"rmin": 0, "rmax": highest}]}))
        return keys.make_build_key(Mine(tensor_quant_overrides=path), open_model(models.DIGITS), "")

    assert key_with(1) == key_with(1) != key_with(2)


def test_a_wrapper_does_not_pass_for_the_function_of_ours_that_it_wraps():
    @functools.wraps(postprocess.mean_pooling)
    def doubled(outputs, inputs):
        return 2 * postprocess.mean_pooling(outputs, inputs)["embedding"]

    model, runtime = open_model(models.DIGITS), runtimes.OnnxRuntime()
    assert keys.make_inference_key(model, runtime, None, postprocess.mean_pooling) is not None
    assert keys.make_inference_key(model, runtime, None, doubled) is None


def test_what_has_no_key():
    class Inherits(recipes.Static):
        pass

    class Steps(recipes.Chain):
        pass

    class Gpu(runtimes.OnnxRuntime):
        pass

    model, cpu = open_model(models.DIGITS), runtimes.OnnxRuntime()
    for recipe in (Inherits(), Steps(recipes.Fp16()), Keyed(None), recipes.Chain(recipes.Fp16(), Inherits())):
        assert keys.make_build_key(recipe, model, None) is None
    for runtime in (Gpu(), runtimes.OnnxRuntime(providers=["CUDAExecutionProvider"]), runtimes.OpenVINO(device="GPU")):
        assert keys.make_inference_key(model, runtime, None, None) is None
    assert keys.make_inference_key(model, cpu, None, lambda outputs, inputs: outputs) is None


COUNTED = """
    from pathlib import Path
    LOG = Path(__file__).with_name("log")

    class Copy:
        key = "1"

        def build(self, model, calibration):
            LOG.write_text(LOG.read_text() + "b")
            return model

    class Counting(runtimes.OnnxRuntime):
        key = "1"

        def load(self, path):
            LOG.write_text(LOG.read_text() + "r")
            return super().load(path)
"""


@pytest.mark.slow
def test_a_second_run_builds_and_runs_nothing_and_still_judges(project):
    def work(*arguments, status=0):
        (project.path / "log").write_text("")
        assert project.gate(*arguments).status == status
        return "".join(sorted((project.path / "log").read_text()))

    project.suite(COUNTED, recipes='{"copy": Copy()}', runtimes="[Counting()]", checks="[checks.Accuracy()]")
    assert [work("--harness-refresh"), work(), work("--harness-no-cache")] == ["br", "", "brr"]
    assert [work("--harness-cache=kept"), work("--harness-cache=kept")] == ["br", ""]
    assert list((project.path / "kept").iterdir())
    project.edit_baseline("net/copy/accuracy.onnxruntime", lambda document: document["metrics"].update(top1=1.0))
    assert work(status=1) == ""
    assert work("--harness-cache=model.onnx/cannot", status=1) == "br"


def test_an_image_that_changes_under_the_same_name_and_time_is_seen(project):
    (folder := project.path / "val").mkdir()
    Image.new("L", (8, 8), 3).save(image := folder / "a.bmp")
    project.suite(evaluation='data.ImageFolder("val", channels="L")', checks="[checks.Fidelity()]")
    project.record()
    status = image.stat()
    Image.new("L", (8, 8), 9).save(image)
    os.utime(image, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "is stale" in project.gate().only_failure()


@pytest.mark.slow
def test_outputs_that_are_drawn_at_random_are_not_kept(project):
    nodes = [models.node("RandomNormalLike", "image", "noise", "dice"), models.node("Add", "image noise", "y")]
    models.save(project.model, nodes, {"image": ["n", 1, 8, 8]}, {"y": ["n", 1, 8, 8]})
    project.suite(checks="[checks.Fidelity()]")
    # Each process has a seed of its own.
    assert project.command("refresh").returncode == 0
    second = project.command("check")
    assert (second.returncode, "The node 'dice' draws random numbers" in second.stdout) == (1, True)
