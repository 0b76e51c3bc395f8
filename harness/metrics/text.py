"""The metrics of models that write text: the error rates of words and of characters, and BLEU."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from harness.core import arguments
from harness.core.batch import Outputs
from harness.core.errors import DeclarationError, HarnessError, wrap_errors
from harness.core.extras import import_extra
from harness.core.observation import Itemized
from harness.core.text import format_shape
from harness.core.tolerance import Better
from harness.data.sample import Array, is_text, to_object_array
from harness.metrics.outputs import SingleOutputMetric
from harness.metrics.summary import SummarizingMetric, Summary

_MAX_SHOWN_LENGTH = 300
_BLEU_ORDER = 4
# Those of sacrebleu's tokenizers that download nothing.
_BLEU_TOKENIZERS = ("13a", "intl", "char", "none", "zh", "ja-mecab", "ko-mecab")


class _ScoredText(NamedTuple):
    """The text of a sample's label and that which the model wrote, with the metric's counts for the two."""

    expected: str
    written: str
    counts: Any


@dataclass(frozen=True)
class _TextMetric(SingleOutputMetric, SummarizingMetric):
    """A metric that compares the text that a model writes for each sample with the text of the label."""

    def score(self, outputs: Outputs, labels: Array) -> Array:
        """Return a record for each sample of a batch, with both texts and their counts."""
        if not is_text(labels) or labels.size != len(labels):
            raise HarnessError(
                f"metrics.{type(self).__name__} needs one text as the label of each sample.",
                "Use data.Audio, or data.Text with `target`. With no labels, use checks.Agreement.",
            )
        records = []
        for expected, written in zip(_list_texts(labels), _list_texts(self.predict(outputs, labels)), strict=True):
            records.append(_ScoredText(expected, written, self._count(expected, written)))
        return to_object_array(records)

    def predict(self, outputs: Outputs, labels: Array | None) -> Array:
        """Return the text that the model wrote for each sample of a batch."""
        if self.output is None and not any(is_text(output) for output in outputs.values()):
            name = next(iter(outputs))
        else:
            name = self._choose_output(outputs, is_text, "the text")
        output = outputs[name]
        if not is_text(output) or output.size != len(output):
            raise HarnessError(
                f"metrics.{type(self).__name__} needs one text for each sample, "
                f"but the output {name!r} has {output.dtype.name} {format_shape(output.shape[1:])}.",
                "Give the suite a `postprocess` or a `pipeline` that returns the text.",
            )
        return output

    def _count(self, expected: str, written: str) -> Any:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class _ErrorRate(_TextMetric):
    """The edits that turn the labels into the model's texts, as a share of the labels' length."""

    normalize: bool | Callable[[str], str] = True

    better: ClassVar[Better] = "lower"
    _key: ClassVar[str]
    # The name of jiwer's function that aligns two texts.
    _aligner: ClassVar[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.normalize, bool) and not callable(self.normalize):
            raise DeclarationError(f"normalize is {self.normalize!r}.", "Give True, False or a function of a text.")

    @property
    def name(self) -> str:
        """The name of the figure, followed by the output if one was named."""
        return self._format_name(self._key)

    def summarize(self, scores: Array) -> Summary:
        """Compute the rate of all samples together, and the errors of each."""
        errors, lengths = np.array([record.counts for record in scores]).T
        errors_by_sample = {str(position): int(errors[position]) for position in np.flatnonzero(errors)}
        itemized = Itemized(errors_by_sample, "sample", unit="errors", describe=partial(_describe_texts, scores))
        return Summary(errors.sum() / max(lengths.sum(), 1), itemized=itemized)

    def _count(self, expected: str, written: str) -> tuple[int, int]:
        """Return the number of errors, and the length of the expected text."""
        jiwer = import_extra("jiwer", f"metrics.{type(self).__name__}", extra="speech")
        alignment = getattr(jiwer, self._aligner)(self._normalize(expected), self._normalize(written))
        missed = alignment.substitutions + alignment.deletions
        return missed + alignment.insertions, missed + alignment.hits

    def _normalize(self, text: str) -> str:
        if callable(self.normalize):
            with wrap_errors("`normalize` failed", "Fix it."):
                return self.normalize(text)
        if not self.normalize:
            return text
        characters = unicodedata.normalize("NFC", text).lower()
        kept = [" " if unicodedata.category(character).startswith("P") else character for character in characters]
        return " ".join("".join(kept).split())


@dataclass(frozen=True, kw_only=True)
class Wer(_ErrorRate):
    """The word error rate over all samples together, as jiwer computes it. It needs the extra `speech`.

    By default the figure may grow by 0.005. A failure shows the transcripts that gained most errors.

    Args:
        output: The name of the output to read. It is needed only if several outputs are text.
        normalize: Whether both texts are put in lower case, with their punctuation replaced by spaces. It may also be
            a function from a text to its normal form.

    Example:
        >>> from harness import checks, metrics
        >>> check = checks.Accuracy(metrics.Wer(), max_drop=0.01)
    """

    tolerance: ClassVar[float] = 0.005
    _key: ClassVar[str] = "wer"
    _aligner: ClassVar[str] = "process_words"


@dataclass(frozen=True, kw_only=True)
class Cer(_ErrorRate):
    """The character error rate over all samples together, as jiwer computes it. It needs the extra `speech`.

    By default the figure may grow by 0.002. A failure shows the transcripts that gained most errors.

    Args:
        output: The name of the output to read. It is needed only if several outputs are text.
        normalize: Whether both texts are put in lower case, with their punctuation replaced by spaces. It may also be
            a function from a text to its normal form.

    Example:
        >>> from harness import checks, metrics
        >>> check = checks.Accuracy(metrics.Cer(normalize=False))
    """

    tolerance: ClassVar[float] = 0.002
    _key: ClassVar[str] = "cer"
    _aligner: ClassVar[str] = "process_characters"


@dataclass(frozen=True, kw_only=True)
class Bleu(_TextMetric):
    """The BLEU of all samples together, from 0 to 100, as sacrebleu computes it. It needs the extra `translation`.

    Letter case counts. By default the figure may drop by 0.5. A failure shows the texts whose own BLEU fell most.

    Args:
        output: The name of the output to read. It is needed only if several outputs are text.
        tokenize: The name of sacrebleu's tokenizer, such as "zh" for Chinese.

    Example:
        >>> from harness import checks, metrics
        >>> check = checks.Accuracy(metrics.Bleu(), retain=0.98)
    """

    tokenize: str = "13a"

    better: ClassVar[Better] = "higher"
    tolerance: ClassVar[float] = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        arguments.validate_choice("tokenize", self.tokenize, _BLEU_TOKENIZERS)

    @property
    def name(self) -> str:
        """The name of the figure: "bleu", followed by the output if one was named."""
        return self._format_name("bleu")

    def summarize(self, scores: Array) -> Summary:
        """Compute the BLEU of all samples together from their counts of n-grams, and give that of each."""
        sentences = [record.counts for record in scores]
        corpus = self._scorer.compute_bleu(
            correct=np.sum([sentence.counts for sentence in sentences], axis=0).tolist(),
            total=np.sum([sentence.totals for sentence in sentences], axis=0).tolist(),
            sys_len=sum(sentence.sys_len for sentence in sentences),
            ref_len=sum(sentence.ref_len for sentence in sentences),
            smooth_method=self._scorer.smooth_method,
            # If no label has four words, every model would score 0, and the test could never fail.
            effective_order=all(sentence.ref_len < _BLEU_ORDER for sentence in sentences),
        )
        by_sample = {str(position): round(sentence.score, 1) for position, sentence in enumerate(sentences)}
        itemized = Itemized(by_sample, "sample", unit="BLEU", describe=partial(_describe_texts, scores))
        return Summary(corpus.score, itemized=itemized)

    def _count(self, expected: str, written: str) -> Any:
        return self._scorer.sentence_score(written, [expected])

    @cached_property
    def _scorer(self) -> Any:
        sacrebleu = import_extra("sacrebleu", "metrics.Bleu", extra="translation")
        return sacrebleu.BLEU(tokenize=self.tokenize, effective_order=True)


def _list_texts(batch: Array) -> list[str]:
    texts = batch.reshape(-1).tolist()
    return [text.decode(errors="replace") if isinstance(text, bytes) else text for text in texts]


def _describe_texts(records: Array, position: str) -> list[str]:
    """Return the name of the sample at a position, and a line with each of its two texts."""
    record = records[int(position)]
    return [f"sample {position}", f"expected: {_shorten(record.expected)}", f"observed: {_shorten(record.written)}"]


def _shorten(text: str) -> str:
    if len(text) <= _MAX_SHOWN_LENGTH:
        return text
    return f"{text[:_MAX_SHOWN_LENGTH]}..."
