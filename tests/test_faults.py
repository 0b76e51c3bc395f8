"""Whatever befalls a refresh, each baseline is wholly old or wholly new, no child is left, and nothing is green.

Recipes that hang or crash are in engine/test_building.py, and workers that die in plugin/test_workers.py.
"""

import os
import random
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.slow

TESTS = 40
SUITE = """
    import os

    @pytest.mark.parametrize("n", range({tests}))
    def test_figures(model_baseline, n):
        model_baseline.check({{f"figure {{k}}": int(os.environ["VALUE"]) for k in range(120)}}, better="higher")
"""


@pytest.fixture
def versions(project, monkeypatch):
    """The files for the values 1, 2 and 3. Those for 1 are in place."""
    project.write(SUITE.format(tests=TESTS))
    found = []
    for value in "123":
        monkeypatch.setenv("VALUE", value)
        project.record()
        found.append(project.files())
    restore(project, found[0])
    return found


def restore(project, files):
    for name, content in files.items():
        (project.path / "baselines" / name).write_bytes(content)


def refresh(value, *arguments, prefix=(), **settings):
    command = [*prefix, sys.executable, "-B", "-m", "harness", "refresh", "-p", "no:cacheprovider", *arguments]
    environment = {**os.environ, "VALUE": str(value)}
    # A job that a shell started in the background ignores Ctrl-C, and so would its children.
    settings.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **settings
    )


def which(project, versions):
    """For each baseline, the version that it is. It fails for a file that is none of them."""
    files = project.files()
    return [[version[name] for version in versions].index(files[name]) for name in versions[0]]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
def test_a_refresh_that_is_ended_at_a_random_point(project, command, versions, how):
    draws = random.Random(0)
    for _ in range(4):
        restore(project, versions[0])
        file = project.path / f"baselines/_tests/test_gate/test_figures[{draws.randrange(TESTS // 2)}].json"
        old, run = file.read_bytes(), refresh(2)
        wait_for(lambda file=file, old=old: file.read_bytes() != old)
        time.sleep(draws.random() / 100)
        run.send_signal(how)
        run.communicate()
        assert (run.returncode in (2, -9), set(which(project, versions))) == (True, {0, 1})
        assert command("report")[0] == 2
    refresh(2).communicate()
    assert set(which(project, versions)) == {1}


def test_ctrl_c_while_workers_build(project):
    project.suite(
        """
        import os, subprocess, sys, time
        from pathlib import Path

        class Slow:
            def build(self, model, calibration):
                grandchild = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
                Path(__file__).with_name("started").write_text(str(grandchild.pid))
                time.sleep(600)
        """,
        recipes='{"slow": Slow()}',
    )
    run = refresh(0, "-p", "xdist", "-n", "2", start_new_session=True)
    wait_for((project.path / "started").exists)
    children = psutil.Process(run.pid).children(recursive=True)
    os.killpg(run.pid, signal.SIGINT)
    run.communicate(timeout=60)
    assert (run.returncode, len(children) >= 4) == (2, True)
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))


def test_a_disk_that_fills_in_the_midst_of_each_file(project, versions):
    run = refresh(2, "-s", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)))
    output = run.communicate()[0]
    assert (run.returncode, "free some space" in output, project.files()) == (1, True, versions[0])


def test_a_disk_that_fills_as_a_model_runs(project):
    project.suite(recipes='{"dynamic": recipes.Dynamic()}', checks="[checks.Fidelity()]")
    run = refresh(0, "-s", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)))
    output = run.communicate()[0]
    assert (run.returncode, "2 failed" in output, "disk" in output, project.files()) == (1, True, True, {})
    assert project.record().passed == {"fidelity[original]", "fidelity[dynamic]"}


def test_a_folder_that_is_read_only(project, versions):
    folder = project.path / "baselines/_tests/test_gate"
    folder.chmod(0o555)
    # The superuser writes anywhere, unless it gives that up.
    run = refresh(2, prefix=["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else [])
    output = run.communicate()[0]
    folder.chmod(0o755)
    assert (run.returncode, "Make its folder writable" in output, project.files()) == (1, True, versions[0])


def test_two_refreshes_at_once(project, versions):
    runs = [refresh(2), refresh(3)]
    assert all("Traceback" not in run.communicate()[0] for run in runs)
    assert set(which(project, versions)) <= {1, 2}
    assert project.files().keys() == versions[0].keys()
