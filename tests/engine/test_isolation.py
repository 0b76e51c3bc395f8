"""A runtime that crashes or hangs fails only its own tests, and one that cannot be sent to a child still works."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.engine.test_building import has_ended
from tests.support import models
from tests.support.cluster import wait_for

# Each starts and ends processes of its own.
pytestmark = pytest.mark.slow

RUNTIME = """
    import os, threading, time
    from pathlib import Path
    HERE = Path(__file__).parent

    class Mine:
        name = "mine"
        formats = ("onnx",)
        {member}

        def load(self, path):
            with (HERE / "pids").open("a") as file:
                print(os.getpid(), file=file)
            {on_load}
            session = runtimes.OnnxRuntime().load(path)

            def run(feed):
                {on_call}
                return session(feed)

            return run
"""


def declare(project, member="", on_load="", on_call="", **arguments):
    arguments = {"runtimes": '[Mine(), "onnxruntime"]', "checks": "[checks.Accuracy()]", **arguments}
    project.suite(RUNTIME.format(member=member, on_load=on_load, on_call=on_call), **arguments)


def read_pids(project):
    return [int(pid) for pid in (project.path / "pids").read_text().split()]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"on_call": "print('last words'); os.kill(os.getpid(), 11)"}, "killed by SIGSEGV while running model.onnx on"),
        ({"on_load": "os.abort()"}, "killed by SIGABRT while loading model.onnx on mine"),
        ({"on_call": "os._exit(0)"}, "exited with status 0 while running model.onnx on mine"),
        ({"on_call": "os.fork() and os._exit(3) or time.sleep(100)"}, "exited with status 3"),
        (
            {"on_call": "time.sleep(100)", "inference_timeout": 2},
            "hung while running model.onnx on mine",
        ),
    ],
    ids=["segmentation fault", "abort in load", "exit", "a fork holds the pipe", "hang"],
)
def test_a_runtime_that_ends_its_process_fails_only_its_own_tests(project, fault, said):
    declare(project, checks="[checks.Accuracy(), checks.Fidelity(), checks.Weights()]", **fault)
    run = project.refresh()
    assert run.passed == {"accuracy[original-onnxruntime]", "fidelity[original-onnxruntime]", "weights[original]"}
    assert run.failed.keys() == {"accuracy[original-mine]", "fidelity[original-mine]"}
    assert all(said in message for message in run.failed.values()), run.output
    assert ("last words" in str(fault)) == ("last words" in run.failed["accuracy[original-mine]"])
    # The job is not tried again for the second test.
    (pid,) = read_pids(project)
    assert has_ended(pid)


def test_the_time_limit_is_for_one_call_and_not_for_the_whole_run(project):
    slow = {"on_load": "time.sleep(2.5)", "on_call": "time.sleep(0.04)"}
    declare(project, **slow, batch_size=10, inference_timeout=2, runtimes="[Mine()]")
    assert project.record().passed == {"accuracy[original-mine]"}


SWALLOWING_CHECK = """type("Swallows", (), {"name": "mine", "measure": lambda self, subject: (
    exec("try: subject.load()(next(subject.inputs()))\\nexcept Exception: pass", {"subject": subject})
    or checks.Observation({"a": 1}, {"a": checks.Tolerance()}))})()"""


@pytest.mark.parametrize(
    "check",
    ["checks.Invariants()", "checks.Memory(resident=True)", pytest.param(SWALLOWING_CHECK, id="a check that goes on")],
)
def test_a_crash_under_any_check_fails_that_check(project, check):
    declare(project, on_call="os.kill(os.getpid(), 11)", checks=f"[{check}]", runtimes="[Mine()]")
    assert "killed by SIGSEGV" in project.refresh().only_failure()


def test_a_crash_while_timing_fails_only_latency(project):
    declare(
        project,
        member="calls = []",
        on_call="self.calls.append(1); len(self.calls) > 5 and os.kill(os.getpid(), 11)",
        checks="[checks.Latency(seconds=0)]",
        runtimes="[Mine()]",
        recipes='{"shipped": recipes.Prebuilt("shipped.onnx")}',
    )
    assert "killed by SIGSEGV while timing shipped.onnx on mine" in project.refresh().only_failure()


def test_one_child_serves_every_model_and_ends_with_the_run(project):
    declare(project, recipes='{"fp16": recipes.Fp16(), "shipped": recipes.Prebuilt("shipped.onnx")}')
    project.record()
    pids = read_pids(project)
    assert (len(pids), len(set(pids)), os.getpid() in pids) == (3, 1, False)
    assert has_ended(pids[0])


@pytest.mark.parametrize(
    "member",
    ["lock = threading.Lock()", "in_process = True", "def __reduce__(self): return int, ('not a number',)"],
    ids=["it cannot be pickled", "it asks for that", "it cannot be unpickled"],
)
def test_a_runtime_that_cannot_be_sent_runs_in_place(project, member):
    declare(project, member)
    project.record()
    assert read_pids(project) == [os.getpid()]
    assert (
        project.baseline("net/original/accuracy.mine")["metrics"]
        == (project.baseline("net/original/accuracy.onnxruntime")["metrics"])
    )


def test_a_runtime_sees_the_settings_that_were_made_in_the_users_modules(project):
    (project.path / "settings.py").write_text("SIGN = 1")
    (project.path / "conftest.py").write_text("import settings\nsettings.SIGN = -1")
    declare(project, on_call="return [settings.SIGN * session(feed)[0]]")
    suite_file = project.path / "test_gate.py"
    suite_file.write_text("import settings\n" + suite_file.read_text())
    project.record()
    assert project.baseline("net/original/accuracy.mine")["metrics"]["top1"] < 0.1
    assert os.getpid() not in read_pids(project)


def test_a_runtime_that_loads_only_in_this_process_runs_in_place(project, monkeypatch):
    monkeypatch.setattr(os, "registered_by_the_test", True, raising=False)
    declare(project, on_load="os.registered_by_the_test")
    project.record()
    assert read_pids(project)[1:] == [os.getpid()]


def test_a_check_reaches_the_attributes_of_the_users_session(project):
    parts = """
        class Counter:
            calls = 0

            def __call__(self, feed):
                self.calls += 1
                return []

            def scale(self, factor):
                return factor * self.calls

        class Mine:
            name, formats = "mine", ("onnx",)

            def load(self, path):
                return Counter()

        class Calls:
            name = "calls"

            def measure(self, subject):
                session = subject.load()
                session({}), session({})
                figures = {"calls": session.calls, "scaled": session.scale(factor=10), "x": int(hasattr(session, "x"))}
                return checks.Observation(figures, dict.fromkeys(figures, checks.Tolerance()))
    """
    project.suite(parts, runtimes="[Mine()]", checks="[Calls()]")
    project.record()
    assert project.baseline("net/original/calls.mine")["metrics"] == {"calls": 2, "scaled": 20, "x": 0}


def test_a_runtime_may_skip_its_tests(project):
    declare(project, on_load="pytest.skip('no such device')")
    assert project.refresh().skipped == {"accuracy[original-mine]"}


def test_an_error_in_a_later_call_names_its_sample_and_the_users_line(project):
    fault = "self.calls.append(1); len(self.calls) == 150 and 1 / 0"
    declare(project, member="calls = []", on_call=fault, batch_size=1)
    message = project.refresh().only_failure()
    assert "failed at sample 149 of test.npz" in message
    assert "ZeroDivisionError" in message
    assert fault in message


def test_a_runtime_that_fills_the_same_buffer_again(project):
    reuse = "buffer = vars(self).setdefault('buffer', np.zeros((1, 10), 'f')); buffer[:] = session(feed)[0]"
    declare(project, on_call=f"{reuse}; return [buffer]", batch_size=1)
    project.record()
    images, labels = models.digits()
    expected = (models.run(models.DIGITS, {"image": images})[0].argmax(1) == labels).mean()
    assert project.baseline("net/original/accuracy.mine")["metrics"]["top1"] == pytest.approx(expected, abs=1e-6)


def test_a_child_has_the_variables_and_the_folder_of_its_test_and_its_prints_are_shown(project, monkeypatch):
    monkeypatch.setenv("GREETING", "good morning")
    declare(project, on_load="print(os.environ['GREETING'], Path('model.onnx').exists())")
    assert "good morning True" in project.record("-s").output


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
def test_a_child_that_is_stuck_in_native_code_does_not_outlive_the_run(project, tmp_path, how):
    # A call through PyDLL keeps Python's lock, so no thread of the child could end it.
    declare(project, on_load="import ctypes; ctypes.PyDLL(None).sleep(100)")
    with subprocess.Popen(
        [sys.executable, "-m", "harness", "refresh"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        wait_for((project.path / "pids").exists)
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(how)
    assert (run.returncode != 0, len(children)) == (True, 2)
    assert all(has_ended(child.pid) for child in children)
