"""The kinds of fault that `harness audit` plants, and the seeded choice of a place for each."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.analysis.audit import activation_faults, cache_faults, weight_faults
from harness.core.names import add_part
from harness.models.file import ModelFile
from harness.models.operands import WEIGHT_OPERANDS
from harness.models.patching import Patch
from harness.weights.layers import Layer, find_layers

# The name of the only part of a model that is no pipeline.
WHOLE = ""

_GROWTH_FACTORS = (1, 4, 16, 64, 256, 1024, 4096)
# Each try loads the model, so a fault that does nothing in this many layers is given up.
_MAX_HARMLESS_PLACES = 4

# A function that patches a part of the model, and returns its outputs' ratio in dB, or None if that is not known.
EffectMeter = Callable[[str, Sequence[Patch]], float | None]


class FaultType(NamedTuple):
    """One kind of fault, in one size.

    Attributes:
        kind: The name of the kind.
        detail: The size in words. It is empty if the kind has only one.
        make_patches: The function that plants it, given a place and the size.
        size: The size.
        max_snr_db: For a fault that in many layers does next to nothing, how far it must move the model's outputs. Its
            size grows until it does, and failing that another layer is tried.
        is_of_cache: Whether its place is a `CachePair`, and not a `Layer`.
        changes_cost: Whether it changes the model's size or speed. If not, any such change comes only from planting it.
    """

    kind: str
    detail: str
    make_patches: Callable[[Any, float], Sequence[Patch]]
    size: float = 0
    max_snr_db: float | None = None
    is_of_cache: bool = False
    changes_cost: bool = False


# Most kinds come plain and subtle. A subtle fault seldom moves a task metric, and so tells a weak suite from a good
# one.
FAULT_TYPES = (
    FaultType("pruned layer", "by 50%", weight_faults.prune, 0.5),
    FaultType("pruned layer", "by 10%", weight_faults.prune, 0.1),
    FaultType("coarsened layer", "4 bits fewer", weight_faults.coarsen, 4),
    FaultType("coarsened layer", "1 bit fewer", weight_faults.coarsen, 1),
    FaultType("clipped weights", "at half of their range", weight_faults.clip, 0.5),
    FaultType("wrong scale", "times 2", weight_faults.rescale, 2),
    FaultType("wrong scale", "times 1.1", weight_faults.rescale, 1.1),
    FaultType("wrong zero point", "off by 4", weight_faults.shift_zero_point, 4),
    FaultType("wrong zero point", "off by 1", weight_faults.shift_zero_point, 1),
    FaultType("dead channel", "half of them", weight_faults.kill_channels, 0.5),
    FaultType("dead channel", "one", weight_faults.kill_channels, 0),
    FaultType("swapped channels", "", weight_faults.swap_channels),
    FaultType("wrong bias", "large", weight_faults.enlarge_bias, 1, max_snr_db=15),
    FaultType("wrong bias", "small", weight_faults.enlarge_bias, 0.25, max_snr_db=30),
    FaultType("lost activation function", "", activation_faults.remove_activation, max_snr_db=30, changes_cost=True),
    FaultType("layer in float", "", weight_faults.restore_float, changes_cost=True),
    FaultType("wrong input scale", "times 1.1", activation_faults.rescale_input, 1.1),
    FaultType("wrong input zero point", "off by 2", activation_faults.shift_input, 2),
    FaultType("lost cache", "", cache_faults.lose_cache, is_of_cache=True),
    FaultType("swapped cache", "keys for values", cache_faults.swap_cache, is_of_cache=True),
    FaultType("wrong cache scale", "times 0.99", cache_faults.rescale_cache, 0.99, is_of_cache=True),
)


@dataclass(frozen=True)
class Fault:
    """One fault at one place of a model.

    Attributes:
        kind: The name of its kind.
        detail: Its size in words.
        place: The name of its layer or its tensor of the cache, with that of its part in a pipeline.
        part: The name of the part to patch, or `WHOLE`.
        patches: The changes to that part.
    """

    kind: str
    detail: str
    place: str
    part: str
    patches: Sequence[Patch]


class _Place(NamedTuple):
    part: str
    site: Layer | cache_faults.CachePair

    @property
    def name(self) -> str:
        return add_part(self.part, self.site.name) if self.part else self.site.name


class FaultPlanner:
    """The chooser of the faults for one model. The same seed gives the same faults on every machine.

    Args:
        parts: The model's files, by the names of its parts.
        seed: Any whole number.
        places_per_type: In how many places each type of fault is planted, if the model has so many.
        measure_effect: The meter for the types that have a `max_snr_db`.
    """

    def __init__(
        self, parts: Mapping[str, ModelFile], seed: int, places_per_type: int, measure_effect: EffectMeter
    ) -> None:
        self._measure_effect = measure_effect
        self._seed = seed
        self._places_per_type = places_per_type
        self._layers: list[_Place] = []
        self._caches: list[_Place] = []
        for part, model in parts.items():
            graph = model.reader.read_graph(model.path)
            for layer in find_layers(graph):
                # Most rows of an embedding are never looked up. The bodies of an IR cannot be patched.
                is_reachable = model.format == "onnx" or layer.resolver.graph is graph
                if layer.node.op in WEIGHT_OPERANDS and is_reachable:
                    self._layers.append(_Place(part, layer))
            self._caches += [_Place(part, pair) for pair in cache_faults.find_cache_pairs(model, graph)]
        self.fault_types = [fault_type for fault_type in FAULT_TYPES if self._caches or not fault_type.is_of_cache]

    def iter_faults(self, fault_type: FaultType) -> Iterator[Fault]:
        """Yield the faults of one type. Each is made only when it is needed, since its patches hold a whole weight."""

        def draw_lot(place: _Place) -> bytes:
            text = f"{self._seed} {fault_type.kind} {fault_type.detail} {place.name}"
            return hashlib.sha256(text.encode(errors="replace")).digest()

        fault_count = 0
        harmless_count = 0
        for place in sorted(self._caches if fault_type.is_of_cache else self._layers, key=draw_lot):
            patches = fault_type.make_patches(place.site, fault_type.size)
            if not patches:
                continue
            patches = self._grow_until_harmful(fault_type, place, patches)
            if patches:
                yield Fault(fault_type.kind, fault_type.detail, place.name, place.part, patches)
                fault_count += 1
            else:
                harmless_count += 1
            if fault_count == self._places_per_type or harmless_count == _MAX_HARMLESS_PLACES:
                return

    def _grow_until_harmful(self, fault_type: FaultType, place: _Place, patches: Sequence[Patch]) -> Sequence[Patch]:
        """Return the patches of the smallest size that moves the outputs as far as the type asks, or none."""
        if fault_type.max_snr_db is None:
            return patches
        for size in dict.fromkeys(fault_type.size * factor for factor in _GROWTH_FACTORS):
            patches = fault_type.make_patches(place.site, size)
            snr_db = self._measure_effect(place.part, patches)
            if snr_db is None or snr_db <= fault_type.max_snr_db:
                return patches
        return []
