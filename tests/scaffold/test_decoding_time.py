"""A language model that decodes slowly gets shorter windows. The small export here has 64 positions."""

import json

import pytest

from tests.support import decoders

TEXT = str(decoders.EXPORTS / "text.txt")
NOTE = "so a window has 32 tokens in place of 64."


@pytest.fixture
def timed_models(project, monkeypatch):
    monkeypatch.setattr("harness.scaffold.decoding_time._MIN_TIMED_BYTES", 0)
    for name in ("a", "b"):
        decoders.copy_export("past", project.path / name)


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "window"), [(0, 32), (1e9, 64)])
def test_the_first_suite_has_a_window_that_fits_the_time(timed_models, project, command, monkeypatch, seconds, window):
    monkeypatch.setattr("harness.scaffold.decoding_time._SECONDS_FOR_DECODING", seconds)
    status, out, errors = command("init", "a", "b", "--data", TEXT, "-o", "test_a.py")
    assert status == 0, errors
    assert f"window={window})" in (project.path / "test_a.py").read_text()
    assert (NOTE in " ".join(out.split())) == (window == 32)


@pytest.mark.parametrize(("flags", "is_short"), [([], True), (["--snr-db", "20"], False), (["--samples", "2"], False)])
def test_compare_keeps_its_window_where_a_flag_fixes_the_work(timed_models, command, monkeypatch, flags, is_short):
    monkeypatch.setattr("harness.scaffold.decoding_time._SECONDS_FOR_DECODING", 0)
    report = json.loads(command("compare", "a", "b", "--data", TEXT, "--json", *flags)[1])
    assert (report["verdict"], NOTE in " ".join(report["notes"])) == ("same", is_short)
