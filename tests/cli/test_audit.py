"""`harness audit`, on real suites."""

import json

import pytest

from model_suites.public_data import DATA, needs_data
from tests.support import decoders, models

CACHE_KINDS = {"lost cache", "swapped cache", "wrong cache scale"}


@pytest.fixture
def audit(command):
    def audit(*arguments):
        status, out, errors = command("audit", "--json", *arguments)
        document = json.loads(out)
        assert document["exit_status"] == status, errors
        return document

    return audit


@pytest.mark.slow
def test_a_weak_suite_is_told_what_to_add_and_nothing_is_written(project, audit, command):
    project.suite(evaluation="DATA.split(40)[0]", checks="[checks.Accuracy(max_drop=0.2)]")
    assert "fails with no fault planted" in audit()["error"]
    project.record()
    before = project.files(), project.model.read_bytes()
    status, out, errors = command("audit", "--min-caught", "0.7")
    assert (status, (project.files(), project.model.read_bytes())) == (1, before)
    assert ("MISSED" in out, "Add checks.Weights()" in out, "Add checks.Fidelity()" in out) == (True, True, True)
    # Seven of 40 samples are the fewest that the paired test can call a loss.
    assert ("With 40 samples, top1 fails from a drop of 0.17" in out, "fault 18 of 18" in errors) == (True, True)
    assert "0.9 is 90%" in audit("--min-caught", "90")["error"]


@pytest.mark.slow
def test_the_seed_decides_the_layers_and_a_test_of_model_gate_is_audited(project, audit):
    project.write("""
        def test_export(model_gate):
            model_gate.check("model.onnx", checks=[checks.Weights(max_rescale=0.2)])
    """)
    project.record()
    first, again, other = (audit("--seed", seed)["faults"] for seed in (1, 1, 2))
    assert first == again != other
    (miss,) = [fault for fault in first if fault["detail"] == "times 1.1"]
    assert (miss["caught"], miss["suite"]) == (False, "test_gate.py::test_export")
    assert "even on evaluation=data.Synthetic" in miss["advice"][0]
    assert miss["advice"][1].startswith("Tighten `max_rescale` of checks.Weights")


@pytest.mark.slow
@needs_data
def test_mnist_in_int8_under_a_weak_suite_and_a_good_one(project, audit):
    project.write(f"""
        model = "{DATA}/onnx-mnist8"
        images = data.Npz("{DATA}/mnist/test.npz", inputs={{"Input3": "images"}}, labels="labels")
        options = dict(calibration=images.split(100)[0], evaluation=images.split(500)[0])
        options["recipes"] = {{"int8": recipes.Static()}}
        Suite("weak", model, checks=[checks.Accuracy(max_drop=0.05)], **options)
        Suite("good", model, checks=[checks.Accuracy(), checks.Fidelity(), checks.Weights()], **options)
    """)
    project.record()
    faults = audit("-k", "int8")["faults"]
    weak, good = ([fault["caught"] for fault in faults if fault["suite"] == name] for name in ("weak", "good"))
    assert sum(weak) / len(weak) < 0.7 < 0.9 <= sum(good) / len(good)
    assert all(fault["advice"] for fault in faults if not fault["caught"])


@pytest.mark.slow
@pytest.mark.parametrize("export", ["past", "stateful"])
def test_only_decoding_catches_the_faults_of_a_cache(project, audit, export):
    decoders.copy_export(export, project.path / "llama")
    text = f'data.Text("{decoders.EXPORTS}/text.txt", "llama", window=32)'
    project.suite(model='"llama"', evaluation=text, checks="[checks.Accuracy(), checks.Weights()]")
    project.record()
    cache_faults = [fault for fault in audit()["faults"] if "cache" in fault["kind"]]
    assert {fault["kind"] for fault in cache_faults if not fault["caught"]} == CACHE_KINDS
    assert [fault["advice"] for fault in cache_faults[:2]] == [["Add checks.Decoding(), which fails it."]] * 2


@pytest.mark.slow
def test_a_fault_in_a_pipeline_names_its_part(project, audit):
    models.linear(project.path / "a.onnx", [[1, 2, 3], [4, 5, 6]])
    models.linear(project.path / "b.onnx", [[1, -2], [3, 4], [-5, 6]])
    project.suite(
        before="both = lambda parts, inputs: parts['b']({'x': parts['a']({'x': inputs[0][None]})['y']})['y'][0]",
        model='{"a": "a.onnx", "b": "b.onnx"}',
        pipeline="both",
        evaluation="data.Samples(list(np.float32([[1, 2], [3, -4]])))",
        checks="[checks.Fidelity()]",
    )
    project.record()
    faults = audit("--places", "2")["faults"]
    assert {(fault["layer"], fault["caught"]) for fault in faults if fault["kind"] == "wrong scale"} == {
        ("a: dense", True),
        ("b: dense", True),
    }


@pytest.mark.slow
def test_the_nodes_that_plant_a_fault_do_not_count_as_its_cost(project, audit):
    project.suite(
        calibration="DATA.split(8)[0]",
        recipes='{"int8": recipes.Static()}',
        checks="[checks.Memory(max_growth=0)]",
        evaluation="DATA.split(8)[0]",
    )
    project.record()
    faults = audit("-k", "int8")["faults"]
    assert "layer in float" in {fault["kind"] for fault in faults if fault["caught"]}
    for fault in faults:
        if fault["kind"] not in ("layer in float", "lost activation function"):
            assert (fault["caught"], "Memory" in " ".join(fault["advice"])) == (False, False)
