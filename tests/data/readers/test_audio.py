import json

import numpy as np
import pytest
import soundfile

from harness import HarnessError, data

TRANSCRIPTS = ['"Well, well," he said; and left', "one, two, three", 'the end"']


def tone(rate):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate // 4) / rate)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "wavs").mkdir()
    for name in "abc":
        soundfile.write(tmp_path / f"wavs/{name}.wav", tone(16000), 16000)
    return tmp_path


def quote(text):
    return '"' + text.replace('"', '""') + '"'


def transcripts(dataset):
    return [str(label) for _, label in dataset]


@pytest.mark.parametrize(
    ("name", "rate", "subtype"), [("a.wav", 8000, "PCM_16"), ("a.flac", 44100, "PCM_24"), ("a.WAV", 16000, "FLOAT")]
)
@pytest.mark.parametrize("is_stereo", [False, True])
def test_any_rate_and_channels(tmp_path, name, rate, subtype, is_stereo):
    sound = np.stack([1.5 * tone(rate), 0.5 * tone(rate)], axis=1) if is_stereo else tone(rate)
    soundfile.write(tmp_path / name, sound, rate, subtype)
    (waveform,) = data.Audio(tmp_path)
    assert (waveform.dtype, waveform.shape) == (np.float32, (4000,))
    np.testing.assert_allclose(waveform[200:-200], tone(16000)[200:-200], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "top", "line"),
    [
        ("metadata.csv", "", lambda file, text: f"{file}|{text}|{text.upper()}"),
        ("metadata.csv", "file_name,transcription\n", lambda file, text: f"wavs/{file}.wav,{quote(text)}"),
        ("metadata.csv", "Our clips;\n\nText;File Name\n", lambda file, text: f"{quote(text)};wavs\\{file}.wav"),
        ("metadata.csv", "\ufeffOur clips\r\n", lambda file, text: f"{file}.wav,{quote(text)}\r\n,"),
        ("metadata.csv", "", lambda file, text: f"{quote(text)},{quote(file)}"),
        ("metadata.csv", "id|text\n", lambda file, text: f"{file}|{quote(text)}"),
        ("clips.tsv", "client_id\tpath\tsentence\tvotes\n", lambda file, text: f"7\t{file}.wav\t{text}\t2"),
        ("clips.jsonl", "", lambda file, text: json.dumps({"duration": 1, "text": text, "audio_filepath": file})),
    ],
    ids=["LJ Speech", "Hugging Face", "Excel", "title", "text first", "quoted pipes", "Common Voice", "NeMo"],
)
def test_tables_as_people_save_them(folder, name, top, line):
    lines = [line(file, text) for file, text in zip("abc", TRANSCRIPTS, strict=True)]
    (folder / name).write_text(top + "\n".join(lines), encoding="utf-8")
    assert transcripts(data.Audio(folder)) == transcripts(data.Audio(folder / name)) == TRANSCRIPTS


def test_a_quotation_that_ends_in_a_later_clip_joins_no_rows(folder):
    (folder / "metadata.csv").write_text('a|"It begins\nb|goes on\nc|and ends"\n')
    assert transcripts(data.Audio(folder)) == ['"It begins', "goes on", 'and ends"']


def test_columns_of_the_users_choice(folder):
    (folder / "metadata.csv").write_text("a|anna|one two\nb|ben|three\n")
    with pytest.raises(HarnessError, match="text=2"):
        list(data.Audio(folder))
    assert transcripts(data.Audio(folder, text=2)) == ["one two", "three"]
    (folder / "metadata.csv").write_text("Words,Recording\none,a\n")
    assert transcripts(data.Audio(folder, file="recording", text="words")) == ["one"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("gone|one\nb|two", "Line 1 of .*metadata.csv names the sound file 'gone'"),
        ("a|one\ngone|two", "Line 2 of .*metadata.csv names the sound file 'gone'"),
        ("a|one\nb|", "Line 2 of .*metadata.csv has no transcript"),
        ("a,one\nb,two, three\nc,four", "Line 2 of .*metadata.csv has 3 columns"),
        ("a\nb", "metadata.csv has only one column"),
    ],
)
def test_bad_tables(folder, table, words):
    (folder / "metadata.csv").write_text(table)
    with pytest.raises(HarnessError, match=words):
        list(data.Audio(folder))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.write_bytes(b"RIFF but no sound"), "b.wav is damaged"),
        (lambda path: path.write_bytes(b""), "b.wav is empty"),
        (lambda path: soundfile.write(path, np.zeros(0), 16000), "b.wav holds no sound"),
    ],
)
def test_an_unreadable_file_is_named(folder, damage, words):
    damage(folder / "wavs/b.wav")
    with pytest.raises(HarnessError, match=words):
        list(data.Audio(folder))
