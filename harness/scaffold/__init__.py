"""The writer of a first suite for a model, which is what `harness init` runs.

`draft` chooses the suite's data and checks, with the help of the modules whose names end in `guessing`. `first_suite`
tries it out, `recipe_quality` and `recipe_warnings` measure its recipe, and `source` turns the parts into Python.
`example` makes the model and the data for `harness init --example`. `comparing` gives `harness compare` the data of
such a draft, or those of `lifelike`.
"""

from harness.scaffold.coverage import Coverage, describe_coverage
from harness.scaffold.data_guessing import TextOptions
from harness.scaffold.draft import SuiteRequest, open_main_model
from harness.scaffold.first_suite import build_first_suite
from harness.scaffold.image_flags import ImageFlags
from harness.scaffold.source import choose_suite_name

__all__ = [
    "Coverage",
    "ImageFlags",
    "SuiteRequest",
    "TextOptions",
    "build_first_suite",
    "choose_suite_name",
    "describe_coverage",
    "open_main_model",
]
