"""The folder of public data that HARNESS_DATA names. docs/data.md says where to get it and how it is laid out."""

import os
from pathlib import Path

import pytest

# Only an unset variable skips. One that names a wrong folder, or is empty, fails.
DATA = Path(os.environ.get("HARNESS_DATA", "")).absolute()
needs_data = pytest.mark.skipif(
    "HARNESS_DATA" not in os.environ, reason="HARNESS_DATA is not set: see docs/data.md for the public data"
)
