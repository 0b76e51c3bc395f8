"""The size limits for input files.

Each limit is far above anything real. It refuses a damaged file before that file can use up the machine's memory.
docs/files.md lists the limits for users.
"""

from dataclasses import dataclass

from harness.core.errors import HarnessError


@dataclass(frozen=True)
class Limit:
    """An upper bound on one kind of size.

    Attributes:
        most: The largest amount that is allowed.
        unit: What is counted, as the error says it.
    """

    most: int
    unit: str

    def require(self, amount: int, what: str) -> None:
        """Refuse an amount above the limit. `what` starts the error's sentence, as in "The model net.onnx"."""
        if amount > self.most:
            raise HarnessError(
                f"{what} has more than {self.most:,} {self.unit}, which is the limit.",
                "Check that it is the right file, and not damaged.",
            )


JSON_FILE = Limit(1 << 28, "bytes")
XML_FILE = Limit(1 << 30, "bytes")
LINE = Limit(1 << 26, "characters")
ARRAY_READ = Limit(1 << 32, "bytes to read at once")
IMAGE = Limit(89_000_000, "pixels")
SOUND = Limit(1 << 30, "values")
# A sparse tensor, or one that nodes compute, can be huge although it takes only a few bytes of its file.
UNSTORED_TENSOR = Limit(1 << 31, "elements")
INLINED_NODES = Limit(5_000_000, "nodes once its functions are inlined")
NESTING = Limit(30, "levels of nested bodies or functions")
