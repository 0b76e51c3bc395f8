"""The running of a loaded pipeline over samples, one at a time: for its outputs, or for what its parts receive."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from harness.core.batch import Postprocess
from harness.core.errors import CrashError, HarnessError, wrap_errors
from harness.data.hashing import DataDigests, DataHasher
from harness.data.sample import Sample, Tensors
from harness.engine.built_models import BuiltPipeline
from harness.engine.cache import keys
from harness.engine.inference import apply_postprocess, require_numbers
from harness.engine.output_file import OutputRow, write_rows
from harness.engine.sessions import RemoteSession
from harness.runtimes.protocol import Runtime


def make_pipeline_key(pipeline: BuiltPipeline, runtime: Runtime, postprocess: object, has_cache: bool) -> str | None:
    """Return a key for all that decides a pipeline's outputs apart from the data, or None if they cannot be cached."""
    if not has_cache and not keys.are_built_in(runtime, pipeline.function, postprocess):
        return None
    part_keys = [keys.make_inference_key(part.file, runtime, 1, postprocess) for part in pipeline.parts.values()]
    function_identity = keys.identify(pipeline.function)
    if function_identity is None or None in part_keys:
        return None
    parts = ["pipeline", list(pipeline.parts), part_keys, pipeline.digest, function_identity]
    return keys.make_key(parts, libraries=["tokenizers"])


def write_pipeline_outputs(
    pipeline: BuiltPipeline,
    session: RemoteSession,
    samples: Iterable[Sample],
    postprocess: Postprocess | None,
    target: Path,
) -> DataDigests:
    """Run a pipeline on every sample, write the outputs and labels to a file, and return the digests of the samples."""
    hasher = DataHasher()
    results = iter_results(pipeline, session, hasher.hash_samples(samples))
    write_rows(_iter_rows(pipeline, results, postprocess), target)
    return hasher.get_digests()


def iter_results(
    pipeline: BuiltPipeline, session: RemoteSession, samples: Iterable[Sample]
) -> Iterator[tuple[Sample, Any]]:
    """Yield each sample with what the session's driver gives for it. An error names its sample."""
    driver = pipeline.driver
    # The session reads ahead. These are the samples that it has been given, and has not answered yet.
    open_samples: deque[Sample] = deque()
    # An error of the dataset passes through the session too, and is not the pipeline's.
    dataset_errors = []

    def hand_over_feeds() -> Iterator[Tensors]:
        try:
            for sample in samples:
                open_samples.append(sample)
                yield driver.make_feed(sample.inputs)
        except Exception as error:
            dataset_errors.append(error)
            raise

    with closing(session.run_feeds(hand_over_feeds())) as results:
        while True:
            try:
                with wrap_errors("The pipeline failed", "Check its function, and the data."):
                    result = next(results, None)
            except HarnessError as error:
                if dataset_errors or isinstance(error, CrashError):
                    raise
                problem = f"Running {pipeline.title} failed at {open_samples[0].origin}. {error.problem}"
                raise HarnessError(problem, error.remedy, error.bad_input) from error
            if result is None:
                return
            yield open_samples.popleft(), result


def _iter_rows(
    pipeline: BuiltPipeline, results: Iterable[tuple[Sample, Tensors]], postprocess: Postprocess | None
) -> Iterator[OutputRow]:
    driver = pipeline.driver
    for sample, result in results:
        outputs = result
        if pipeline.text_writer is not None:
            outputs = pipeline.text_writer(result)
        require_numbers(outputs, pipeline.title, sample.origin)
        if postprocess is not None:
            inputs = driver.name_inputs(driver.make_feed(sample.inputs))
            outputs = apply_postprocess(postprocess, outputs, inputs, sample.origin)
            require_numbers(outputs, f"{pipeline.title}, after `postprocess`,", sample.origin)
        yield OutputRow(outputs, sample.label)
