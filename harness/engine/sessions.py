"""Sessions whose model is loaded in another process, so that a crash or a hang of the runtime fails only its tests.

A `RemoteSession` is called like any session. Each call becomes a `RunJob`. It tries its executors in order, and stays
with the first that can take its runtime: a cluster, a child process, and at last this very process.
"""

import secrets
import weakref
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from harness.checks.isolation import IsolatedCall
from harness.core.callers import is_defined_by_harness
from harness.core.errors import CrashError, HarnessError
from harness.data.sample import Array, Tensors
from harness.engine.jobs.executors import Executors
from harness.engine.jobs.job import FileSet, JobExecutor, NotSendableError, ProcessLostError
from harness.engine.jobs.parcel import Parcel
from harness.engine.jobs.run_job import (
    ONLY_PART,
    PartToLoad,
    RunJob,
    RunResult,
    call_once,
    call_session_method,
    call_with_sessions,
    read_session_attribute,
)
from harness.models.file import ModelFile
from harness.runtimes.protocol import Driver, Runtime

_T = TypeVar("_T")

# Feeds go to the other process in chunks, which start with one feed and then grow by an eighth of the feeds so far. The
# sizes do not depend on time, so two models get the same chunks, and a cluster's worker is sent each only once.
_CHUNK_GROWTH = 8
_MAX_CHUNK_FEEDS = 64
# Neither the inputs nor the outputs of a chunk grow much beyond this.
_MAX_CHUNK_BYTES = 8 << 20


class LoadOrder(NamedTuple):
    """What is to be loaded.

    Attributes:
        files: The file of each part. A model that is one file has the part `ONLY_PART`.
        title: What messages call the model.
        runtime: The runtime that loads it.
        timeout: The seconds that each call of it may take.
        driver: The function that turns a feed into a result. The default calls the model once.
        has_user_driver: Whether the driver holds a function of the user's.
    """

    files: Mapping[str, ModelFile]
    title: str
    runtime: Runtime
    timeout: float
    driver: Driver = call_once
    has_user_driver: bool = False


class _SentChunk(NamedTuple):
    job: RunJob
    executor: JobExecutor
    future: "Future[RunResult]"


class RemoteSession:
    """A model that is loaded in another process. It is unloaded when this object is no longer used.

    Args:
        order: What to load.
        executors: The executors of the run.
        may_use_cluster: Whether its calls may go to a cluster, where any worker may take any of them.

    Attributes:
        job: The job that loads the model, from which the jobs that run it are made.
        crashes: The list to which the error is added if the process crashes or hangs.
    """

    def __init__(self, order: LoadOrder, executors: Executors, may_use_cluster: bool) -> None:
        self._order = order
        self.crashes: list[CrashError] = []
        self._crash: CrashError | None = None
        self._output_bytes_per_feed = 0
        self._executors: list[JobExecutor] = [executors.in_place]
        if not getattr(order.runtime, "in_process", False):
            self._executors[:0] = executors.list_isolated(may_use_cluster)

        runtime = _make_parcel(order.runtime, order.runtime)
        # A user's function may depend on settings that were made in this process, so all of its code goes along.
        driver = Parcel(order.driver, module_names=None if order.has_user_driver else ())
        self.job = RunJob(
            parts={name: PartToLoad(secrets.token_hex(8), runtime) for name in order.files},
            files={name: list_model_files(file) for name, file in order.files.items()},
            driver=driver,
            timeout=order.timeout,
            has_user_code=order.has_user_driver or not is_defined_by_harness(type(order.runtime)),
        )
        for executor in self._executors:
            for token in self.job.session_tokens:
                weakref.finalize(self, executor.release_session, token)

    @property
    def executor(self) -> JobExecutor:
        """The executor that takes the session's jobs."""
        return self._executors[0]

    def load(self) -> None:
        """Load the model, so that an error in doing so is not taken for one of the first call."""
        while True:
            try:
                self._collect(self._send([]))
                return
            except CrashError:
                raise
            except Exception:
                # A user's runtime may need something that only this machine or this process has.
                if not self.job.has_user_code or len(self._executors) == 1:
                    raise
                del self._executors[0]

    def __call__(self, feed: Mapping[str, Array]) -> Sequence[Array]:
        outputs: Sequence[Array] = self._collect(self._send([dict(feed)])).results[0]
        return outputs

    def __getattr__(self, name: str) -> Any:
        """Return an attribute of the real session, which a user's runtime may offer to the user's check."""
        if name.startswith("_"):
            raise AttributeError(name)
        is_method, value = self._drive(partial(read_session_attribute, name))
        if not is_method:
            return value
        return lambda *arguments, **keywords: self._drive(partial(call_session_method, name, arguments, keywords))

    def _drive(self, driver: Driver) -> Any:
        """Run another driver on the session, once, and return its result."""
        job = replace(self.job, driver=_make_parcel(driver, self._order.runtime), feeds=[{}])
        return self._collect(self._submit(job)).results[0]

    def run_feeds(self, feeds: Iterable[Tensors]) -> Generator[Any, None, None]:
        """Yield the result for each feed in order. It reads ahead, and a cluster runs several chunks at once."""
        sent_chunks: deque[_SentChunk] = deque()
        try:
            for chunk in self._group_into_chunks(feeds):
                sent_chunks.append(self._send(chunk))
                # The first chunk goes alone, since it shows how large the outputs are.
                while sent_chunks and (len(sent_chunks) >= self.executor.capacity or not self._output_bytes_per_feed):
                    yield from self._iter_outputs(sent_chunks.popleft())
            while sent_chunks:
                yield from self._iter_outputs(sent_chunks.popleft())
        finally:
            for sent_chunk in sent_chunks:
                sent_chunk.future.cancel()

    def _group_into_chunks(self, feeds: Iterable[Tensors]) -> Iterator[list[Tensors]]:
        chunk: list[Tensors] = []
        input_bytes = 0
        for index, feed in enumerate(feeds):
            chunk.append(feed)
            input_bytes += _count_bytes(feed)
            chunk_bytes = max(input_bytes, len(chunk) * self._output_bytes_per_feed)
            # One more feed like these would go over the limit.
            is_large = chunk_bytes + chunk_bytes // len(chunk) > _MAX_CHUNK_BYTES
            if is_large or len(chunk) >= min(index // _CHUNK_GROWTH, _MAX_CHUNK_FEEDS):
                yield chunk
                chunk = []
                input_bytes = 0
        if chunk:
            yield chunk

    def _iter_outputs(self, sent_chunk: _SentChunk) -> Iterator[Any]:
        """Yield the outputs for the feeds of a chunk, and raise the error of a feed in that feed's turn."""
        results, error = self._collect(sent_chunk)
        self._output_bytes_per_feed = max(self._output_bytes_per_feed, _count_bytes(results[0]), 1)
        while results:
            yield results.pop(0)
        if error is not None:
            raise error.to_exception()

    def _send(self, feeds: Sequence[Tensors]) -> _SentChunk:
        return self._submit(replace(self.job, feeds=feeds))

    def _submit(self, job: RunJob) -> _SentChunk:
        # Loading the model again would hide the crash from a check that goes on after an error.
        if self._crash is not None:
            raise self._crash
        return _SentChunk(job, self.executor, self.executor.submit(job))

    def _collect(self, sent_chunk: _SentChunk) -> RunResult:
        """Wait for the result of a chunk. One that its executor cannot take goes to the next executor."""
        try:
            return sent_chunk.future.result()
        except ProcessLostError as error:
            activity = "running" if sent_chunk.job.feeds else "loading"
            work = f"{activity} {self._order.title} on {self._order.runtime.name}"
            self._crash = _explain_lost_process(error, work, self._order.timeout)
            self.crashes.append(self._crash)
            raise self._crash from None
        except NotSendableError:
            with suppress(ValueError):  # An earlier chunk has been refused too.
                self._executors.remove(sent_chunk.executor)
        return self._collect(self._submit(sent_chunk.job))


def call_beside_sessions(call: IsolatedCall[_T], order: LoadOrder, executors: Executors) -> _T:
    """Make a check's call in the child process that has its sessions, or in place if that cannot be done.

    Args:
        call: The call. Its sessions must be `RemoteSession`s that do not use the cluster.
        order: The model and the runtime that the call is about.
        executors: The executors of the run.
    """
    sessions = cast(Mapping[str, RemoteSession], call.sessions)
    driver = partial(call_with_sessions, call.function)
    job = RunJob(
        parts={name: session.job.parts[ONLY_PART] for name, session in sessions.items()},
        files={name: session.job.files[ONLY_PART] for name, session in sessions.items()},
        driver=_make_parcel(driver, order.runtime),
        feeds=[{}],
        timeout=order.timeout,
        has_user_code=any(session.job.has_user_code for session in sessions.values()),
        needs_own_process=call.needs_own_process,
    )
    try:
        if all(session.executor is executors.local for session in sessions.values()):
            return cast(_T, executors.local.submit(job).result().results[0])
    except ProcessLostError as error:
        work = f"{call.activity} {order.title} on {order.runtime.name}"
        raise _explain_lost_process(error, work, order.timeout) from None
    except NotSendableError as error:
        if call.needs_own_process:
            problem = f"The runtime cannot be sent to a child process:\n{error}"
            raise HarnessError(problem, "Open sessions in `load`.") from error
    return call.function(**sessions)


def _make_parcel(value: _T, runtime: Runtime) -> Parcel[_T]:
    """Pack something that holds a runtime. A user's runtime may depend on settings that were made in this process."""
    if is_defined_by_harness(type(runtime)):
        return Parcel(value)
    return Parcel(value, module_names=None)


def _explain_lost_process(error: ProcessLostError, work: str, timeout: float) -> CrashError:
    """Make the error for a runtime that crashed or hung. `work` is what it did, as in "running a.onnx on openvino"."""
    if error.is_hang:
        return CrashError(
            f"The process hung while {work}: it passed the limit of {timeout:g} seconds.{error.quote_output()}",
            "If the model needs longer, raise the suite's `inference_timeout`. Otherwise try another runtime.",
            bad_input=False,
        )
    return CrashError(
        f"The process {error.describe_exit()} while {work}.{error.quote_output()}",
        "If it ran out of memory, lower the suite's `batch_size`. Otherwise try another runtime, or another version.",
        bad_input=False,
    )


def list_model_files(model: ModelFile) -> FileSet:
    """Return the files of a model in the form that a job takes."""
    folder = model.path.parent
    names = [path.relative_to(folder).as_posix() for path in model.files]
    return FileSet(folder.absolute(), tuple(names), model.digest)


def _count_bytes(value: Any) -> int:
    """Return the size of an array, or of all the arrays in lists, tuples and dicts."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return sum(map(_count_bytes, value))
    return getattr(value, "nbytes", 0)
