"""The true texts of some images, which a table gives, and the error rates of two models that read them."""

import re
import unicodedata
from pathlib import Path

from harness.analysis.compare.accuracy import AccuracyChange
from harness.baselines import mcnemar
from harness.core.errors import HarnessError
from harness.core.text import display_path
from harness.data.readers.image_classes import normalize_name
from harness.data.readers.table import read_rows
from harness.data.sample import Array
from harness.scaffold.label_tables import LabelTable

# With a wrong alphabet, or images that are prepared wrongly, next to no letter is right.
_MAX_FITTING_ERROR_RATE = 0.5
_DECIMALS = 4


class TrueTexts:
    """The text of each image in a table."""

    def __init__(self, table: LabelTable) -> None:
        self._table = table
        self._texts: dict[str, str] = {}
        for _, (name, text) in read_rows(table.path, table.columns, header=False):
            path = str(name).strip().replace("\\", "/")
            self._texts[normalize_name(path)] = "" if text is None else normalize_text(str(text))
        # A table may write the folder before each name, which the samples of that folder lack.
        self._texts_by_file = {Path(name).name: text for name, text in self._texts.items()}

    def get_text(self, sample_name: str) -> str:
        """Return the text of a sample, which is empty if its cell is."""
        if sample_name in self._texts:
            return self._texts[sample_name]
        return self._texts_by_file[Path(sample_name).name]

    def require_letters(self, letter_count: int) -> None:
        """Refuse samples whose true texts have no letter between them."""
        if not letter_count:
            column = f"The column {self._table.label!r} of {display_path(self._table.path)}"
            raise HarnessError(f"{column} is empty.", "Fill it in.")

    def compare_errors(self, first_errors: Array, second_errors: Array, letter_count: int) -> AccuracyChange:
        """Return the error rates for these numbers of edits in each sample, whose true texts have so many letters.

        Raises:
            HarnessError: Even the first model reads most letters wrong.
        """
        self.require_letters(letter_count)
        title = display_path(self._table.path)
        first_rate = round(float(first_errors.sum() / letter_count), _DECIMALS)
        if first_rate > _MAX_FITTING_ERROR_RATE:
            raise HarnessError(
                f"The first model reads {first_rate:.0%} of the letters in {title} wrong, so its images may need to be "
                "prepared in another way.",
                "Check the flags.",
            )
        second_rate = round(float(second_errors.sum() / letter_count), _DECIMALS)
        flips = mcnemar.count_flips(first_errors == 0, second_errors == 0)
        return AccuracyChange("cer", first_rate, second_rate, flips.lost, flips.gained, f"the texts in {title}")


def normalize_text(text: str) -> str:
    """Return a text with only plain spaces and none around it, and with each accent joined to its letter."""
    plain_text = re.sub(r"\s", " ", text.strip())
    return unicodedata.normalize("NFC", plain_text)
