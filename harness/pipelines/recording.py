"""The driver that runs a pipeline on one sample to find out what its parts receive."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from harness.data.sample import Tensors
from harness.pipelines.driver import PipelineDriver
from harness.runtimes.protocol import Session

# A decoder gets its whole cache again for each token. So of one sample's calls of a part, about this much is recorded.
_MAX_RECORDED_BYTES = 64 << 20


@dataclass(frozen=True)
class RecordingDriver:
    """The driver that gives the feeds which some parts received, by the name of each, in place of the result.

    Attributes:
        driver: The pipeline's own driver.
        parts: The names of those parts.
        first_only: Whether to give only the first feed of each.
    """

    driver: PipelineDriver
    parts: Collection[str]
    first_only: bool = False

    def __call__(self, sessions: Mapping[str, Session], feed: Tensors) -> dict[str, list[Tensors]]:
        records = {name: _CallRecord() for name in self.parts}

        def record_call(name: str, part_feed: Tensors) -> None:
            if name in records and not (self.first_only and records[name].feeds):
                records[name].add(part_feed)

        self.driver.run(sessions, feed, record_call)
        return {name: record.feeds for name, record in records.items()}


class _CallRecord:
    """The feeds of one part for one sample. If they grow too large, evenly spaced ones are kept."""

    def __init__(self) -> None:
        self.feeds: list[Tensors] = []
        self._call_count = 0
        self._stride = 1
        self._bytes = 0

    def add(self, feed: Tensors) -> None:
        is_kept = self._call_count % self._stride == 0
        self._call_count += 1
        if not is_kept:
            return
        # The arrays are copied, because the pipeline's function may go on to change them.
        self.feeds.append({name: array.copy() for name, array in feed.items()})
        self._bytes += _count_bytes(feed)
        if self._bytes > _MAX_RECORDED_BYTES and len(self.feeds) > 2:
            self.feeds = self.feeds[::2]
            self._stride *= 2
            self._bytes = sum(map(_count_bytes, self.feeds))


def _count_bytes(feed: Tensors) -> int:
    return sum(array.nbytes for array in feed.values())
