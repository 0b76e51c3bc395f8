"""The keys of the cache, each a digest of everything that decides the result of one piece of work.

A key covers the work's own inputs, such as the model and the recipe's options. It also covers the surroundings that can
change a result: the versions of libraries, their environment variables, our own source code and the processor.

Work whose inputs cannot all be known has the key None, and is never cached. For example, a user's own recipe may
read any file. It is cached only if it has a `key` attribute, and then under that and a digest of its code. With the
cache off, such a `key` is not trusted within a run either.
"""

import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from harness.core.callers import is_defined_by_harness
from harness.engine.cache.user_code import digest_user_object
from harness.engine.jobs.surroundings import KERNEL_VARIABLES
from harness.language.layout import find_cached_decoder
from harness.models.file import ModelFile
from harness.recipes.chain import Chain, list_nested_recipes
from harness.recipes.options import ConfigurableRecipe, make_options_key
from harness.runtimes import Runtime

_HARNESS_PACKAGE = Path(__file__).parents[2]
# The libraries whose versions are in every key. They are prefixes, because some builds have a longer name, such as
# onnxruntime_gpu.
_LIBRARY_PREFIXES = ("ml_dtypes", "nncf", "numpy", "onnx", "openvino", "protobuf", "scipy")
# The line of /proc/cpuinfo that lists a core's features. It is "flags" on x86 and "Features" on Arm.
_CPUINFO_FEATURES = re.compile(r"^(?:flags|Features)\s*:(.*)", re.MULTILINE)


def make_build_key(
    recipe: object, model: ModelFile, calibration_digest: str | None, companions_digest: str | None = None
) -> str | None:
    """Return the key for building a model with a recipe, or None if the result cannot be cached.

    Args:
        recipe: The recipe. A chain can be cached only if all of its steps can.
        model: The model that the recipe starts from.
        calibration_digest: A digest of the tensors that the recipe is fed, or None if it gets none.
        companions_digest: A digest of the files that belong beside the model, if it has any.
    """
    identities = []
    libraries: list[str] = []
    for part in list_nested_recipes(recipe):
        if type(part) is Chain:
            # A plain chain has no settings but its steps, which come next in the list.
            identities.append(["chain"])
        else:
            identity = identify(part)
            if identity is None:
                return None
            identities.append(identity)
        libraries.extend(getattr(part, "libraries", ()))
    return make_key(["build", identities, model.format, model.digest, calibration_digest, companions_digest], libraries)


def make_inference_key(model: ModelFile, runtime: Runtime, batch_size: int | None, postprocess: object) -> str | None:
    """Return a key for all that decides a model's outputs apart from the data, or None if they cannot be cached."""
    runtime_identity = _identify_runtime(runtime)
    postprocess_identity = _identify_postprocess(postprocess)
    if runtime_identity is None or postprocess_identity is None or model.random_node:
        return None
    parts = ["run", model.format, model.digest, runtime_identity, batch_size, postprocess_identity]
    return make_key(parts, getattr(runtime, "libraries", ()))


def make_measurement_key(check: object, model: ModelFile, recipe_name: str) -> str | None:
    """Return the key for what a check measures in a model's files, or None if the check has no `cache_key`."""
    owner = _find_owner(check, "cache_key")
    check_key = getattr(check, "cache_key", None)
    if check_key is None:
        return None
    code_digest = ""
    if not is_defined_by_harness(type(check)):
        # A subclass of one of our checks may measure anything.
        if isinstance(owner, type) and is_defined_by_harness(owner):
            return None
        code_digest = digest_user_object(check)
    # The recipe's name is there because a check may have a setting for each recipe, such as a budget.
    parts = ["measure", type(check).__qualname__, check_key, code_digest, model.format, model.digest, recipe_name]
    # A decoder's layout may depend on the files beside it.
    return make_key([*parts, repr(find_cached_decoder(model))], getattr(check, "libraries", ()))


def are_built_in(*components: object) -> bool:
    """Return whether each recipe, runtime, check or function is ours or None, so that its key needs no user's word."""
    return all(part is None or is_defined_by_harness(_get_definition(part)) for part in components)


def add_machines(key: str | None, machines: Sequence[str]) -> str | None:
    """Return the key for the same work on other machines, each as `describe_machine` gave it there."""
    other_machines = sorted(set(machines) - {describe_machine()})
    if key is None or not other_machines:
        return key
    return make_key([key, other_machines])


def describe_machine() -> str:
    """Return a digest of all on this machine that changes a result, apart from the versions of the libraries."""
    return xxhash.xxh3_64_hexdigest(json.dumps([_list_processor_features(), get_kernel_variables()]).encode())


def get_kernel_variables() -> dict[str, str]:
    """Return the environment variables that choose kernels and instruction sets."""
    return {name: value for name, value in sorted(os.environ.items()) if name.startswith(KERNEL_VARIABLES)}


def make_key(parts: Any, libraries: Iterable[str] = ()) -> str:
    """Return a key of 32 hexadecimal digits for some work in the present surroundings.

    Args:
        parts: The inputs of the work, as a JSON value. Any other object in it counts by its `repr`.
        libraries: The names of distributions whose versions count too, beside the usual ones.
    """
    # The name of a distribution's metadata folder has `_` in place of each `-` and `.`.
    extra_prefixes = [re.sub(r"[-.]", "_", library.lower()) for library in libraries]
    prefixes = (*_LIBRARY_PREFIXES, *extra_prefixes)
    distributions = [name for name in _list_distributions() if name.startswith(prefixes)]
    content = [parts, distributions, _digest_code(), describe_machine()]
    return xxhash.xxh3_128_hexdigest(json.dumps(content, sort_keys=True, default=repr).encode())


def identify(component: Any) -> list[str] | None:
    """Return text that changes whenever a recipe, runtime or function does, or None if there is no such text."""
    definition = _get_definition(component)
    if is_defined_by_harness(definition):
        # Its name is enough to stand for its code, because our source is in every key.
        return [definition.__module__, definition.__qualname__, str(getattr(component, "key", ""))]
    if not _has_key_from_user(component):
        return None
    options = ""
    if isinstance(component, ConfigurableRecipe):
        # A subclass of one of our recipes has options too, which the user's key does not cover.
        options = make_options_key(component)
    return [definition.__qualname__, repr(component.key), options, digest_user_object(component)]


def _get_definition(component: object) -> Any:
    """Return a class or a function as it is, and the class of anything else."""
    if hasattr(component, "__qualname__"):
        return component
    return type(component)


def _has_key_from_user(component: Any) -> bool:
    """Return whether the user gave an object a `key`. One that it inherits from us says nothing of the user's code."""
    owner = _find_owner(component, "key")
    if owner is None or (isinstance(owner, type) and is_defined_by_harness(owner)):
        return False
    return component.key is not None


def _find_owner(component: object, attribute: str) -> object:
    """Return what defines an attribute of an object: the object itself, one of its classes, or None."""
    for owner in (component, *type(component).__mro__):
        if attribute in getattr(owner, "__dict__", ()):
            return owner
    return None


def _identify_postprocess(postprocess: object) -> list[str] | None:
    if postprocess is None:
        return ["none"]
    return identify(postprocess)


def _identify_runtime(runtime: Runtime) -> list[Any] | None:
    """Return the identity of a runtime with its settings, or None if its outputs cannot be cached."""
    # No key knows a GPU or its driver.
    if not getattr(runtime, "runs_on_cpu", True):
        return None
    if not is_defined_by_harness(type(runtime)):
        return identify(runtime)
    settings = dict(vars(runtime))
    del settings["name"]  # It labels the tests, and changes no output.
    return [identify(runtime), settings]


@cache
def _list_distributions() -> list[str]:
    """List the installed distributions by the names of their metadata folders, such as "numpy-2.0.0.dist-info".

    These names hold the versions. Reading the metadata itself would take a hundred times as long.
    """
    names = set()
    for search_folder in sys.path:
        for metadata_folder in Path(search_folder).glob("*.*-info"):
            names.add(metadata_folder.name.lower())
    return sorted(names)


@cache
def _digest_code() -> str:
    """Return a digest of Python's version and of the code that can change while its version number does not.

    That code is our own source, which may be a checkout, and the `__init__.py` of each model library, in which a
    library that was built by hand describes itself.
    """
    paths = sorted(_HARNESS_PACKAGE.rglob("*.py"))
    for library in ("onnx", "onnxruntime", "openvino"):
        spec = find_spec(library)
        if spec and spec.origin:
            paths.append(Path(spec.origin))
    digest = xxhash.xxh3_128(platform.python_version().encode())
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def _list_processor_features() -> list[str]:
    """List the operating system, the architecture and the instruction sets of the processor.

    Linux lists each instruction set, but under an emulator it describes the real processor. NumPy knows only a few
    levels, such as AVX2 and AVX-512, but it asks the processor that the code runs on. So both are included.
    """
    features = [platform.system(), platform.machine()]
    # NumPy leaves out whatever is empty. "baseline" is what it needs of every processor, and "found" is the rest.
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    features.extend(extensions.get("baseline", []))
    features.extend(extensions.get("found", []))
    with suppress(OSError):
        cpuinfo = Path("/proc/cpuinfo").read_text(errors="replace")
        features.extend(sorted(set(_CPUINFO_FEATURES.findall(cpuinfo))))
    return features
