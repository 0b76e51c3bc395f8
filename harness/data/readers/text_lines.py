"""The lines of a dataset's text file, as a stream that refuses what is not text."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.core import limits
from harness.core.decoding import decode_stream
from harness.core.errors import HarnessError
from harness.core.files import require_file
from harness.core.text import display_path

# No text holds a NUL or half of a surrogate pair.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# UTF-16 or UTF-32 that is read as another encoding has NULs between its Latin letters.
_LETTERS_BETWEEN_NULS = re.compile("([^\0]\0{1,3}){3}")

# This error handler decodes each bad sequence of bytes as a surrogate. The fault then shows in its own line, whose
# number the error can give. Python's "surrogateescape" would do the same, but fails on UTF-16 and UTF-32.
_REPLACE_WITH_SURROGATE = "harness.replace_with_surrogate"
codecs.register_error(_REPLACE_WITH_SURROGATE, lambda error: ("\udc00", error.end))


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of a text file, each with its line end, which is a line feed whatever the file has.

    Args:
        path: The file.
        encoding: The name of a Python codec. Without it the file is UTF-8, or UTF-16 if its byte-order mark says so.

    Raises:
        HarnessError: If a line cannot be decoded, holds a NUL, or is longer than the limit.
    """
    require_file(path, "dataset")
    with path.open("rb") as file:
        try:
            chunks = decode_stream(file, _REPLACE_WITH_SURROGATE, encoding)
            for line_number, line in enumerate(_split_lines(chunks, limits.LINE.most), 1):
                if len(line) > limits.LINE.most:
                    limits.LINE.require(len(line), f"Line {line_number} of {display_path(path)}")
                if _NOT_TEXT.search(line):
                    raise _make_line_error(line, f"Line {line_number} of {display_path(path)}", encoding)
                yield line
        except UnicodeError as error:
            raise _make_encoding_error(f"The dataset {display_path(path)}", encoding, f" ({error})") from None


def _split_lines(chunks: Iterable[str], max_length: int) -> Iterator[str]:
    """Cut chunks of text into lines. A line that grows past `max_length` is yielded at once, before its end is read."""
    pieces = []
    length = 0
    for chunk in chunks:
        # Unlike `str.splitlines`, this breaks at line feeds only.
        for piece in io.StringIO(chunk):
            pieces.append(piece)
            length += len(piece)
            if piece.endswith("\n") or length > max_length:
                yield "".join(pieces)
                pieces = []
                length = 0
    if pieces:
        yield "".join(pieces)


def _make_line_error(line: str, subject: str, encoding: str | None) -> HarnessError:
    """Return the error for a line that is not text, which blames either the encoding or a NUL."""
    if _SURROGATE.search(line) or _LETTERS_BETWEEN_NULS.search(line):
        return _make_encoding_error(subject, encoding)
    return HarnessError(
        f"{subject} holds a NUL character (U+0000), which is not text.",
        "Remove that character. If every line has some, the file is in UTF-16 or UTF-32: save it as UTF-8, or give "
        'data.Text or data.Audio its encoding, as in encoding="utf-16-le".',
    )


def _make_encoding_error(subject: str, encoding: str | None, detail: str = "") -> HarnessError:
    if encoding is None:
        return HarnessError(
            f"{subject} is not UTF-8 text, nor UTF-16 with a byte-order mark{detail}.",
            'Give data.Text or data.Audio the encoding of the file, as in encoding="cp1252". '
            'Or save the file as UTF-8: in Excel, "CSV UTF-8".',
        )
    return HarnessError(
        f"{subject} is not text in encoding={encoding!r}{detail}.",
        "Give the encoding that the file really has. Or save the file as UTF-8, and leave `encoding` out.",
    )
