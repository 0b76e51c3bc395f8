"""The guess of `harness init` at the columns of text in a CSV, TSV or JSON Lines file, by their usual names."""

from pathlib import Path

from harness.core.errors import HarnessError
from harness.data.readers.table import read_rows
from harness.language.companions import read_companion_config
from harness.models.file import ModelFile
from harness.scaffold.image_settings import CONFIG

_DEFAULT_NAME = "text"
TEXT_NAMES = (_DEFAULT_NAME, "sentence", "content", "review")
_PAIRS_OF_NAMES = (
    ("sentence1", "sentence2"),
    ("text_a", "text_b"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("question", "passage"),
    ("question", "context"),
    ("query", "passage"),
    ("query", "document"),
)


def find_text_columns(model: ModelFile, path: Path) -> list[str] | None:
    """Return the column or the pair of columns that a model is to read, or None if that is the default column.

    Raises:
        HarnessError: The table cannot be read, or none of its columns has a usual name.
    """
    try:
        _read_first_row(path, (_DEFAULT_NAME,))
    except HarnessError as error:
        names = _find_usual_names(path)
        if names is not None:
            return list(names[:1] if _is_bare_encoder(model) else names)
        if "has no column" not in error.problem:
            raise
        raise HarnessError(error.problem, f"Name the column of text with --text. {error.remedy}") from error
    return None


def _find_usual_names(path: Path) -> tuple[str, ...] | None:
    single_names = [(name,) for name in (*TEXT_NAMES, "text_a")]
    for names in (*_PAIRS_OF_NAMES, *single_names):
        try:
            _read_first_row(path, names)
        except HarnessError:
            continue
        return names
    return None


def _read_first_row(path: Path, names: tuple[str, ...]) -> None:
    next(read_rows(path, names, header=False), None)


def _is_bare_encoder(model: ModelFile) -> bool:
    """Return whether a model's configuration shows no head, so that it embeds each text of a pair on its own."""
    architectures = read_companion_config(model.path, CONFIG).get("architectures")
    return bool(architectures) and "For" not in str(architectures)
