"""The writer of a first suite for a model, which is what `harness init` runs.

`first_suite` decides what goes into the suite and tries it out. `data_guessing` chooses its dataset, and `source` turns
the parts into Python. `example` makes the model and the data for `harness init --example`.
"""

from harness.scaffold.data_guessing import TextOptions
from harness.scaffold.first_suite import build_first_suite, open_main_model
from harness.scaffold.source import choose_suite_name

__all__ = ["TextOptions", "build_first_suite", "choose_suite_name", "open_main_model"]
