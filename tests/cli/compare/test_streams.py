"""Recurrent models, which are run with their own states fed back."""

import numpy as np
import pytest
import soundfile
from onnx import TensorProto

from tests.support import models
from tests.support.models import node

STEPS = 40


def save_leaky_sum(path, decay, name="x", width=1, state_output="h_out"):
    """Its output is `x + h`, and its next state is that times `decay`. The decay does not show in the first step."""
    nodes = [
        node("Cast", "stored", "decay", to=TensorProto.FLOAT),
        node("Add", f"{name} h", "y"),
        node("Mul", "y decay", state_output),
    ]
    inputs = {name: [1, width], "h": [1, width]}
    models.save(path, nodes, inputs, {"y": None, state_output: None}, {"stored": np.float16(decay)})


def run_leaky_sum(decay, steps):
    outputs = [steps[0]]
    for step in steps[1:]:
        outputs.append(step + float(np.float16(decay)) * outputs[-1])
    return np.array(outputs)


def compute_snr_db(first, second):
    return 10 * np.log10(np.square(first).sum() / np.square(second - first).sum())


@pytest.fixture
def compare_decays(project, compare):
    def compare_decays(first, second, *arguments, **options):
        save_leaky_sum(project.path / "a.onnx", first, **options)
        save_leaky_sum(project.path / "b.onnx", second, **options)
        return compare("a.onnx", "b.onnx", *arguments)

    np.save("x.npy", np.arange(STEPS, dtype=np.float32)[:, None])
    return compare_decays


@pytest.mark.parametrize(("first", "second", "verdict"), [(0.97, 1, "damaged"), (0.01, 0.02, "close")])
def test_the_verdict_goes_by_what_the_state_does_to_later_outputs(compare_decays, first, second, verdict):
    report = compare_decays(first, second, "--data", "x.npy")
    output, state = report["outputs"]
    expected_db = compute_snr_db(run_leaky_sum(first, range(STEPS)), run_leaky_sum(second, range(STEPS)))
    assert output["snr_db"] == pytest.approx(expected_db, abs=0.02)
    assert (report["stream_steps"], report["verdict"]) == (STEPS, verdict)
    assert (state["is_state"], state["grade"]) == (True, None)
    assert "only the first step" not in " ".join(report["notes"])


def test_a_state_that_overflows_in_time_breaks_the_model(compare_decays):
    report = compare_decays(0.5, 1000, "--data", "x.npy")
    assert (report["verdict"], "is infinite for step" in report["problem"]) == ("broken", True)


def test_a_stream_that_the_first_model_cannot_run_is_left_out(compare_decays):
    report = compare_decays(1000, 1000, "--data", "x.npy")
    assert (report["stream_steps"], report["verdict"]) == (0, "same")
    assert "only the first step" in " ".join(report["notes"])


def test_states_in_the_data_are_used_as_they_are(compare_decays):
    np.savez("steps.npz", x=np.ones((STEPS, 1), "f"), h=np.arange(STEPS, dtype="f")[:, None])
    report = compare_decays(0.5, 0.25, "--data", "steps.npz")
    assert (report["stream_steps"], [output["snr_db"] for output in report["outputs"]]) == (0, [100, 6.02])


def test_sounds_are_cut_into_pieces_in_a_row(project, compare_decays):
    sounds = np.random.default_rng(0).uniform(-1, 1, (2, 100)).astype(np.float32)
    (project.path / "clips").mkdir()
    for index, sound in enumerate(sounds):
        soundfile.write(project.path / f"clips/{index}.wav", sound, 16000, "FLOAT")
    report = compare_decays(0.5, 0.75, "--data", "clips", name="audio", width=2)
    middles = sounds[:, 2:98].reshape(-1, 2)
    expected_db = compute_snr_db(run_leaky_sum(0.5, middles), run_leaky_sum(0.75, middles))
    assert (report["stream_steps"], report["outputs"][0]["snr_db"]) == (96, pytest.approx(expected_db, abs=0.02))


def test_with_no_data_a_model_of_sound_streams_speech(compare_decays, command):
    report = compare_decays(0.5, 0.75, "--samples", "5", name="audio", width=512)
    assert (report["data"], report["stream_steps"], report["verdict"]) == ("synthetic speech", 20, "damaged")
    assert "are a guess: noise" not in " ".join(report["notes"])
