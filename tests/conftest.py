import gc
import importlib
import pkgutil
import sys

import pytest
from hypothesis import HealthCheck, settings

import harness

# pytester forgets the modules that a run in this process imports, and native ones cannot be imported twice.
for name in (
    # It replaces Python's finder of installed packages, and pytester would then remove the replacement too.
    "dask",
    "jiwer",
    "ml_dtypes",
    "onnx.inliner",
    "onnx.reference",
    "onnxruntime",
    "openvino",
    "PIL.ImageOps",
    "PIL.JpegImagePlugin",
    "PIL.PngImagePlugin",
    "pycocotools.cocoeval",
    "sacrebleu",
    "soundfile",
    "soxr",
    "tokenizers",
    "yaml",
):
    importlib.import_module(name)
for module in pkgutil.walk_packages(harness.__path__, "harness."):
    if module.name != "harness.__main__":
        importlib.import_module(module.name)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")


@pytest.fixture(scope="session", autouse=True)
def freeze_collected_objects():
    """Each pytest run in this process ends by collecting garbage, which would walk all modules and tests again."""
    gc.freeze()


@pytest.fixture(scope="session")
def lasting_keeper():
    """A holder of a child process that no run closes. A child takes half a second to start, and there are many runs."""
    from harness.engine.jobs.local import ChildKeeper

    keeper = ChildKeeper()
    keeper.close = keeper.forget_user_code
    yield keeper
    ChildKeeper.close(keeper)


@pytest.fixture(autouse=True)
def share_one_child(request, monkeypatch, lasting_keeper):
    """Let the runs in this process use one child, unless the test has the mark `own_children`."""
    if not request.node.get_closest_marker("own_children"):
        monkeypatch.setattr("harness.engine.jobs.local.ChildKeeper", lambda: lasting_keeper)


@pytest.fixture
def project(pytester, monkeypatch):
    from tests.support.project import Project

    monkeypatch.setenv("COLUMNS", "200")
    # A suite that is rewritten within a second must not come from the bytecode of the last one.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "harness.plugin")
    for name in ("GITHUB_STEP_SUMMARY", "HARNESS_CACHE", "HARNESS_NO_CACHE"):
        monkeypatch.delenv(name, raising=False)
    return Project(pytester)


@pytest.fixture
def command(project, capsys):
    """`harness ...` in this process and in the project's folder. It gives the status, the output and the errors."""
    from harness.cli import main

    def run(*arguments):
        capsys.readouterr()
        modules, search_path = dict(sys.modules), list(sys.path)
        try:
            status = main([str(argument) for argument in arguments])
        finally:
            # The next run must import the suite's file again.
            for name in [name for name in sys.modules.keys() - modules if name.startswith(("test_", "conftest"))]:
                del sys.modules[name]
            sys.path[:] = search_path
        return status, *capsys.readouterr()

    return run
