"""The dataset that reads sound files, with their transcripts if a table gives them."""

import io
from collections.abc import Container, Iterator
from os import PathLike
from pathlib import Path

import numpy as np
import xxhash

from harness.core import arguments, limits
from harness.core.decoding import validate_encoding
from harness.core.errors import DeclarationError, HarnessError
from harness.core.extras import import_extra
from harness.core.files import digest_files, require_file
from harness.core.text import display_path
from harness.data.dataset import Dataset
from harness.data.readers.columns import Column, is_column
from harness.data.readers.transcripts import Clip, TranscriptColumns, list_clips
from harness.data.sample import Array, Sample, digest_sample
from harness.data.splitting import Catalog
from harness.data.task import Task


class Audio(Dataset):
    """A dataset of WAV or FLAC files, each labelled with its transcript. It needs the extra `speech`.

    A sample is one row of float32 values from -1 to 1: the mean of the file's channels, resampled to `rate`.

    The table has a row for each file. Its separator may be a comma, a semicolon, a tab or a pipe, and it needs no
    header. A file is named by its path from the table, or by its bare name if it lies in a folder such as `wavs`.

    Args:
        path: The table, or a folder with a table such as metadata.csv. In a folder with no table, every sound file is
            a sample with no label. A relative path starts at the suite's file.
        rate: The number of values in a second that the model takes.
        file: The column of the files, by name or by number from 0. By default it is found by its header or its cells.
        text: The column of the transcripts. The default is the one with a header such as "text" or "sentence", or else
            the first other column.
        encoding: The table's encoding, such as "cp1252". It is not needed for UTF-8, or for UTF-16 with a byte-order
            mark.

    Example:
        >>> from harness import data
        >>> clips = data.Audio("LJSpeech-1.1")
        >>> calls = data.Audio("calls/transcripts.csv", rate=8000, file="recording", text="words")
    """

    _libraries = ("soundfile", "soxr")
    _is_slow_to_decode = True
    _task = Task.TRANSCRIPTION

    def __init__(
        self,
        path: str | PathLike[str],
        *,
        rate: int = 16000,
        file: Column | None = None,
        text: Column | None = None,
        encoding: str | None = None,
    ) -> None:
        super().__init__()
        self._path = arguments.validate_path("path", path)
        self._rate = arguments.validate_count("rate", rate)
        for name, column in (("file", file), ("text", text)):
            if column is not None and not is_column(column):
                raise DeclarationError(f"{name} is {column!r}.", "Give the name of a column, or its number from 0.")
        self._columns = TranscriptColumns(file, text)
        if encoding is not None:
            validate_encoding("encoding", encoding)
        self._encoding = encoding

    def _describe(self, root: Path) -> str:
        return display_path(root / self._path)

    def _read_catalog(self, root: Path) -> Catalog:
        return [(clip.path.stem, None) for clip in self._list_clips(root)]

    def _digest_source(self, root: Path) -> str:
        digest = xxhash.xxh3_128(repr(("audio", self._rate)).encode())
        for clip in self._list_clips(root):
            require_file(clip.path, "sound file")
            digest.update(repr((clip.path.stem, clip.transcript, digest_files(clip.path))).encode())
        return digest.hexdigest()

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        for position, clip in enumerate(self._list_clips(root)):
            if positions is None or position in positions:
                yield self._read_sample(clip)

    def _list_clips(self, root: Path) -> list[Clip]:
        return list_clips(root / self._path, self._columns, self._encoding)

    def _read_sample(self, clip: Clip) -> Sample:
        require_file(clip.path, "sound file")
        content = clip.path.read_bytes()
        origin = display_path(clip.path)
        label = None
        if clip.transcript is not None:
            label = np.array(clip.transcript)
        digest = digest_sample(np.frombuffer(content, np.uint8), label)
        return Sample(_decode_sound(content, self._rate, origin), label, digest, origin)


def _decode_sound(content: bytes, rate: int, origin: str) -> Array:
    """Decode the bytes of a sound file to one channel at this rate."""
    soundfile = import_extra("soundfile", "data.Audio", extra="speech")
    soxr = import_extra("soxr", "data.Audio", extra="speech")
    try:
        with soundfile.SoundFile(io.BytesIO(content)) as sound:
            stored_rate = sound.samplerate
            value_count = sound.frames * max(sound.channels, rate // stored_rate)
            limits.SOUND.require(value_count, f"The sound file {origin}")
            channels = sound.read(dtype="float32", always_2d=True)
    except (soundfile.SoundFileError, ValueError) as error:
        raise HarnessError(
            f"The sound file {origin} is damaged, or is not sound.", "Save it again as WAV or FLAC, or remove it."
        ) from error
    if len(channels) == 0:
        raise HarnessError(f"The sound file {origin} holds no sound.", "Replace it, or remove it.")
    waveform: Array = channels.mean(axis=1)
    if stored_rate == rate:
        return waveform
    return np.asarray(soxr.resample(waveform, stored_rate, rate))
