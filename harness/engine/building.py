"""The building of a model with a recipe, which runs in a child process or on a cluster.

Quantizers sometimes crash the interpreter. In another process they cannot harm the other tests.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from harness.core.callers import is_defined_by_harness
from harness.core.errors import HarnessError, wrap_errors
from harness.core.files import digest_files
from harness.core.observation import Fingerprint
from harness.core.text import display_path
from harness.data.batch_file import BatchFile
from harness.data.hashing import DataHasher
from harness.data.sample import Sample
from harness.engine.jobs.build_job import CALIBRATION_FILES, COMPANION_FILES, MODEL_FILES, BuildJob, BuildResult
from harness.engine.jobs.executors import Executors, run_on_first_able
from harness.engine.jobs.job import FileSet, NotSendableError, ProcessLostError
from harness.engine.jobs.parcel import Parcel
from harness.engine.sessions import list_model_files
from harness.language.companions import list_companions
from harness.language.feeding import get_inputs_from_data, make_model_feeds
from harness.language.layout import TOKENS
from harness.models.file import ModelFile
from harness.recipes.chain import list_nested_recipes
from harness.recipes.protocol import Recipe

# A quantizer does not give its memory back. For a larger model, that matters more than the second that a new process
# takes to start.
_MAX_BYTES_IN_SHARED_PROCESS = 16 << 20


class BuildOrder(NamedTuple):
    """What is to be built.

    Attributes:
        recipe: The recipe to run.
        model: The model to start from. Its files are left untouched.
        calibration: The `BatchFile` of the feeds that the recipe gets, or None if it gets none.
        timeout: The seconds that the recipe may take, or None for no limit.
        module: The name of the module that declares the recipe. The user's code in it is sent along.
    """

    recipe: Recipe
    model: ModelFile
    calibration: FileSet | None
    timeout: float | None = None
    module: str = ""


def build_model(order: BuildOrder, folder: Path, executors: Executors) -> BuildResult:
    """Run a recipe, and wait until it has written its model into an empty folder.

    Raises:
        HarnessError: If the recipe raises an error, crashes or takes too long.
    """
    job = _make_job(order, folder)
    with wrap_errors("The recipe failed", "Fix its `build`."):
        try:
            result: BuildResult = run_on_first_able(job, executors.list_isolated(may_use_cluster=True))
        except NotSendableError as error:
            problem = f"The recipe cannot be sent to a child process:\n{error}"
            raise HarnessError(problem, "Open files and sessions inside `build`.") from error
        except ProcessLostError as error:
            raise _explain_lost_process(error, order.timeout) from None
    return result


def _make_job(order: BuildOrder, folder: Path) -> BuildJob:
    steps = list_nested_recipes(order.recipe)
    has_user_code = not all(is_defined_by_harness(type(step)) for step in steps)
    # OpenVINO numbers the nodes that it makes throughout a process, so an IR's bytes would depend on earlier jobs.
    involves_ir = "ir" in (order.model.format, getattr(order.recipe, "produces", None))
    is_large = order.model.file_bytes > _MAX_BYTES_IN_SHARED_PROCESS

    files = {MODEL_FILES: list_model_files(order.model)}
    if order.calibration is not None:
        files[CALIBRATION_FILES] = order.calibration
    companions = find_companion_files(order.model)
    if companions is not None:
        files[COMPANION_FILES] = companions
    module_names = [order.module, *(type(step).__module__ for step in steps)]
    return BuildJob(
        recipe=Parcel(order.recipe, module_names),
        files=files,
        output_folder=folder,
        timeout=order.timeout,
        has_user_code=has_user_code,
        needs_own_process=has_user_code or involves_ir or is_large,
        shows_output=False,
    )


def find_companion_files(model: ModelFile) -> FileSet | None:
    """Return the files that belong beside a model that reads tokens, or None if there are none."""
    if not any(port.name == TOKENS for port in model.signature.inputs):
        return None
    paths = list_companions(model.path)
    if not paths:
        return None
    return FileSet(paths[0].parent, tuple(path.name for path in paths), digest_files(*paths))


def _explain_lost_process(error: ProcessLostError, timeout: float | None) -> HarnessError:
    if error.is_hang:
        return HarnessError(
            f"The recipe did not finish in {timeout:g} seconds.{error.quote_output()}",
            "If it needs longer, raise the suite's `recipe_timeout`.",
        )
    return HarnessError(
        f"The recipe's process {error.describe_exit()} before it gave a model.{error.quote_output()}",
        "If it ran out of memory, use a larger machine or smaller samples. Otherwise change the recipe's options.",
    )


def write_calibration(samples: Iterable[Sample], model: ModelFile, target: BatchFile) -> Fingerprint:
    """Write calibration samples to a file as feeds for this model, and return the fingerprint of the samples.

    With the feeds on disk, the recipe's process needs neither the dataset nor its preprocessing.
    """
    hasher = DataHasher()
    # Each feed has one sample, so that a recipe's averages over samples do not depend on the batch size.
    feeds = make_model_feeds(hasher.hash_samples(samples), model, display_path(model.path), batch_size=1)
    # A decoder's cache is left to the recipe's process, where the model can run.
    target.write(get_inputs_from_data(feed.arrays) for feed in feeds)
    return hasher.get_digests().fingerprint
