import importlib
import pkgutil
import sys

import pytest
from hypothesis import HealthCheck, settings

import harness

# pytester forgets the modules that a run in this process imports, and native ones cannot be imported twice.
for name in (
    "onnx.inliner",
    "onnx.reference",
    "onnxruntime",
    "openvino",
    "PIL.ImageOps",
    "PIL.PngImagePlugin",
    "tokenizers",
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


@pytest.fixture
def project(pytester, monkeypatch):
    from tests.support.project import Project

    monkeypatch.setenv("COLUMNS", "200")
    # A suite that is rewritten within a second must not come from the bytecode of the last one.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "harness.plugin")
    return Project(pytester)
