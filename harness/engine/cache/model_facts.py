"""The opening of a model whose files the cache has seen before, without parsing them.

Importing a model library takes longer than all the rest of an unchanged run. So the few facts that the engine needs of
a model are cached under the digest of its files, and the library is imported only for a model that is new.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError
from harness.core.files import digest_files, require_file
from harness.core.tensors import Port, Signature
from harness.engine.cache import keys
from harness.engine.scratch import ScratchFolder
from harness.models.file import ModelFile, find_model, open_model


@dataclass(frozen=True)
class _KnownModelFile(ModelFile):
    """A model whose signature and random node come from the cache, if they are there."""

    known_digest: str = field(compare=False)
    scratch: ScratchFolder = field(compare=False)

    @cached_property
    def digest(self) -> str:
        return self.known_digest

    @cached_property
    def signature(self) -> Signature:
        inputs, outputs, output_dtypes, state = self._get_fact("signature", lambda model: astuple(model.signature))
        return Signature(_decode_ports(inputs), tuple(outputs), tuple(output_dtypes), _decode_ports(state))

    @cached_property
    def random_node(self) -> str | None:
        name: str | None = self._get_fact("random node", lambda model: model.random_node)
        return name

    def _get_fact(self, name: str, read: Callable[[ModelFile], Any]) -> Any:
        key = keys.make_key([name, self.format, self.digest])
        plain_model = ModelFile(self.path, self.weight_files)
        return self.scratch.make_once((name, str(self.path), self.digest), lambda _: read(plain_model), key).value


def open_known_model(path: Path, scratch: ScratchFolder) -> ModelFile:
    """Find and validate the model at `path` as `open_model` does, unless files of that content have been validated."""
    if not scratch.has_cache:
        return open_model(path)
    path = find_model(path)
    main_digest = digest_files(path)

    def validate(_folder: Path) -> dict[str, Any]:
        model = open_model(path)
        names = [file.relative_to(path.parent).as_posix() for file in model.weight_files]
        return {"weight files": names, "sizes": [file.stat().st_size for file in model.weight_files]}

    # The main file decides which weight files there are, and how large they must be. An IR's name does too.
    key = keys.make_key(["files", path.name, main_digest])
    facts = scratch.make_once(("files", str(path), main_digest), validate, key).value
    weight_files = tuple(path.parent / name for name in facts["weight files"])
    if not _are_whole(weight_files, facts["sizes"]):
        return open_model(path)
    digest = digest_files(path, *weight_files) if weight_files else main_digest
    return _KnownModelFile(path, weight_files, digest, scratch)


def _are_whole(files: tuple[Path, ...], sizes: list[int]) -> bool:
    with suppress(HarnessError):
        for file, size in zip(files, sizes, strict=True):
            require_file(file, "weights file", size)
        return True
    return False


def _decode_ports(ports: list[list[Any]]) -> tuple[Port, ...]:
    return tuple(_decode_port(fields) for fields in ports)


def _decode_port(fields: list[Any]) -> Port:
    name, dtype, shape, aliases = fields
    return Port(name, dtype, None if shape is None else tuple(shape), tuple(aliases))
