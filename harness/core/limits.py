"""Sizes far above anything real, past which a file is refused before it can use up the machine."""

from dataclasses import dataclass

from harness.core.errors import HarnessError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str

    def require(self, amount: int, what: str) -> None:
        if amount > self.most:
            raise HarnessError(
                f"{what} has more than {self.most:,} {self.unit}, which is the limit.",
                "Check that it is the right file, and not damaged.",
            )


# docs/files.md lists them.
JSON_FILE = Limit(1 << 28, "bytes")
XML_FILE = Limit(1 << 30, "bytes")
LINE = Limit(1 << 26, "characters")
ARRAY_READ = Limit(1 << 32, "bytes to read at once")
IMAGE = Limit(89_000_000, "pixels")
# A sparse tensor, or one that nodes compute, takes a few bytes of its file.
UNSTORED_TENSOR = Limit(1 << 31, "elements")
INLINED_NODES = Limit(5_000_000, "nodes once its functions are inlined")
NESTING = Limit(30, "levels of nested bodies or functions")
