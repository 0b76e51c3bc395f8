"""The runtime that runs ONNX models with ONNX Runtime.

On x86 processors without the VNNI instructions, ONNX Runtime's usual int8 kernels saturate, so a quantized model gives
other numbers there. A setting selects kernels that do not, which we call the portable kernels. They cannot run every
model, so a failure with them is checked against the usual kernels before the model is blamed. The setting also misses
some int8 weights, so a model that has those is rewritten in memory first, by `models.onnx.int8_weights`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from numpy.typing import NDArray

from harness.core import arguments, cores
from harness.core.errors import DeclarationError, HarnessError
from harness.core.text import did_you_mean
from harness.runtimes.protocol import Session

# The level at which ONNX Runtime logs only fatal errors. Nothing is lost by it, since other errors are raised too.
_LOG_FATAL_ONLY = 4
_LOG_ERRORS_ONLY = 3

# The number of threads that leaves the choice to ONNX Runtime.
_AUTOMATIC_THREADS = 0


@dataclass(frozen=True, kw_only=True)
class OnnxRuntime:
    """The runtime that runs ONNX models with ONNX Runtime. A suite uses it for ONNX models by default.

    Args:
        portable: Whether to use the kernels that give the same numbers on every x86 processor, so that a baseline
            from a laptop holds in CI. They hide the saturation that int8 models suffer on processors without VNNI.
            Pass False to measure what this machine really does.
        providers: The execution providers, as `onnxruntime.InferenceSession` takes them: names, or pairs of a name and
            its options. One that is not available is an error, and the model does not fall back to the CPU.
        threads: The number of threads for one model. By default it is `HARNESS_THREADS` if that is set, and otherwise
            ONNX Runtime's own choice.
        name: The name in test ids and in the file names of baselines. Each runtime of a suite needs its own.
        seed: For a model with nodes that draw random numbers, a number that makes each session draw the same ones.

    Example:
        >>> from harness import Suite, runtimes
        >>> native = runtimes.OnnxRuntime(portable=False, name="native")
        >>> suite = Suite("digits", "model.onnx", runtimes=["onnxruntime", native])
    """

    portable: bool = True
    providers: Sequence[str | tuple[str, dict[str, Any]]] = ("CPUExecutionProvider",)
    threads: int | None = None
    name: str = "onnxruntime"
    seed: int | None = None

    formats: ClassVar[tuple[str, ...]] = ("onnx",)
    libraries: ClassVar[tuple[str, ...]] = ("onnxruntime",)

    def __post_init__(self) -> None:
        if isinstance(self.providers, str) or not self.providers:
            raise DeclarationError(f"providers is {self.providers!r}.", 'Give a list, as in ["CUDAExecutionProvider"].')
        if self.threads is not None:
            arguments.validate_count("threads", self.threads)
        if self.seed is not None and (type(self.seed) is not int or not 0 <= self.seed < 2**31):
            raise DeclarationError(f"seed is {self.seed!r}.", "Give a whole number from 0 up.")

    @property
    def runs_on_cpu(self) -> bool:
        """Whether the CPU is the only provider."""
        return list(self.providers) == ["CPUExecutionProvider"]

    def describe_settings(self) -> str:
        """Name the providers, and say whether the kernels are the portable ones."""
        providers = [get_provider_name(provider) for provider in self.providers]
        return ", ".join([*providers, "portable" if self.portable else "not portable"])

    def for_measuring(self, real_kernels: bool) -> Self:
        """Return a copy with one thread unless it declares more, and with `real_kernels` one that is not portable."""
        return replace(self, portable=self.portable and not real_kernels, threads=self.threads or 1)

    def load(self, path: Path) -> Session:
        """Load an ONNX model, and return a function from its inputs by name to the list of its outputs."""
        if not self.portable:
            return self._open_session(path, optimize=True)
        from harness.models.onnx.int8_weights import expose_int8_weights

        rewritten_model = expose_int8_weights(path)
        if rewritten_model is None:
            return self._load_portably(path)
        # The portable kernels cannot run every weight that they now reach. Such a model still runs as it is written.
        return _load_with_fallback(
            lambda: self._open_session(path, optimize=True, content=rewritten_model),
            lambda: self._load_portably(path),
        )

    def _load_portably(self, path: Path) -> Session:
        """Load a model as it is written, and explain a failure for which the portable kernels are to blame."""
        # The portable kernels may fail either as the model loads, or when it first runs.
        usual_runtime = replace(self, portable=False)
        with _explain_portable_failure(lambda: usual_runtime.load(path)):
            session = self._open_session(path, optimize=True)
        has_run = False

        def run(feed: Mapping[str, NDArray[Any]]) -> Sequence[NDArray[Any]]:
            nonlocal has_run
            if has_run:
                return session(feed)
            with _explain_portable_failure(lambda: usual_runtime.load(path)(feed)):
                outputs = session(feed)
            has_run = True
            return outputs

        return run

    def _open_session(self, path: Path, optimize: bool, content: bytes | None = None) -> Session:
        """Open a session with this runtime's settings.

        Args:
            path: The model's file.
            optimize: Whether ONNX Runtime may fuse and rewrite nodes.
            content: A serialized model to load in place of the file, with the same external data.
        """
        import onnxruntime as ort

        options = make_quiet_options()
        options.intra_op_num_threads = self.threads or cores.get_thread_limit() or _AUTOMATIC_THREADS
        if not optimize:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        if self.portable:
            # Without VNNI, the default u8 x s8 kernels saturate.
            options.add_session_config_entry("session.x64quantprecision", "1")
            # Threads that spin as they wait slow a run down many times over where the cores are shared.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if content is not None:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
        # Left to itself, ONNX Runtime falls back to the CPU, and the gate would pass on the wrong device. It does so
        # for a provider that is not installed, for one that fails to start, and for one that fails during a run.
        self._require_providers(ort.get_available_providers())
        if self.seed is not None:
            ort.set_seed(self.seed)  # A random node takes it as the session is opened.
        session = ort.InferenceSession(content or path, options, providers=list(self.providers))
        self._require_providers(session.get_providers())
        session.disable_fallback()
        return lambda feed: list(session.run(None, dict(feed)))

    def _require_providers(self, available_names: list[str]) -> None:
        """Refuse to go on if any of this runtime's providers is not among the available ones."""
        for provider in self.providers:
            name = get_provider_name(provider)
            if name not in available_names:
                raise HarnessError(
                    f"ONNX Runtime cannot use the provider {name!r} on this machine.",
                    f"Install a build that has it, or change `providers`. {did_you_mean(name, available_names)}",
                )


def get_provider_name(provider: str | tuple[str, dict[str, Any]]) -> str:
    """Return the name of an execution provider that is given as a name, or as a pair of a name and its options."""
    if isinstance(provider, str):
        return provider
    return provider[0]


def load_as_written(path: Path) -> Session:
    """Load an ONNX model on the CPU with no optimization, so that every node runs as the file has it."""
    return OnnxRuntime()._open_session(path, optimize=False)


def _load_with_fallback(load: Callable[[], Session], load_fallback: Callable[[], Session]) -> Session:
    """Return the session of `load`, which gives way to that of `load_fallback` if it fails to load or to run once."""
    try:
        session = load()
    except Exception:
        return load_fallback()
    is_settled = False

    def run(feed: Mapping[str, NDArray[Any]]) -> Sequence[NDArray[Any]]:
        nonlocal session, is_settled
        if is_settled:
            return session(feed)
        try:
            outputs = session(feed)
        except Exception:
            fallback = load_fallback()
            # If this fails too, the feed is at fault, and the first session stays.
            outputs = fallback(feed)
            session = fallback
        is_settled = True
        return outputs

    return run


@contextmanager
def _explain_portable_failure(retry_with_usual_kernels: Callable[[], object]) -> Iterator[None]:
    """If this block fails, find out whether the portable kernels are the cause, and if so say that.

    The same step is tried with the usual kernels. If that fails too, the fault is the model's, and that error is
    raised instead.
    """
    try:
        yield
    except HarnessError:
        raise
    except Exception as error:
        retry_with_usual_kernels()
        raise HarnessError(
            "ONNX Runtime runs the model, but not with its portable kernels. The usual cause is an int8 weight per "
            "channel with no zero point.",
            "Use quint8 for activations and weights, or run it on runtimes.OnnxRuntime(portable=False).",
        ) from error


def make_quiet_options() -> Any:
    """Return the options of a session that prints nothing. Its errors are still raised."""
    import onnxruntime as ort

    # Some operators warn through the logger of the whole process, each time that a session is opened.
    ort.set_default_logger_severity(_LOG_ERRORS_ONLY)
    options = ort.SessionOptions()
    options.log_severity_level = _LOG_FATAL_ONLY
    return options
