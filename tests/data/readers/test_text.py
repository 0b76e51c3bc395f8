import json
import tracemalloc

import pytest

from harness import HarnessError, data
from harness.core import decoding, limits
from harness.core.errors import DeclarationError
from harness.data.dataset import stream_samples
from harness.data.hashing import DataHasher
from harness.data.readers.table import read_rows
from harness.data.readers.text_lines import read_lines
from tests.support.text import ids, tokenizer

CLEAN = 'text,label\n"good , film",1\nvery bad café,0.5\n'
WANTED = [(ids("[CLS] good , film [SEP]"), 1), (ids("[CLS] very bad café [SEP]"), 0.5)]
PADDING = {"strategy": {"Fixed": 64}, "direction": "Right", "pad_id": 9, "pad_type_id": 0, "pad_token": "x"}


@pytest.fixture
def text(tmp_path):
    def make(name, content, settings=None, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return data.Text(tmp_path / name, tokenizer(tmp_path / "tokenizer.json", **settings or {}).parent, **options)

    return make


def tokens(dataset):
    return [(inputs["input_ids"].tolist(), label.tolist()) for inputs, label in dataset]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.csv", CLEAN.encode("utf-16")),
        ("a.csv", "sep=;\nText;LABEL\ngood , film;1\nvery bad café;0,5\n"),
        ("a.csv", 'Reviews of 2024,,\n\nid, label ,text\n7,1.0,"good , film"\n,,\n8, .5, very bad café\n\n'),
        ("a.csv", "text\tlabel\ngood , film\t1\nvery bad café\t5e-1"),
        ("a.tsv", 'label\ttext\nTRUE\t"good , film"\n0.5\tvery bad café \n'),
        ("a.jsonl", '{"text": "good , film", "label": true}\n\n{"label": 0.5, "text": "very bad caf\\u00e9"}\n'),
    ],
)
def test_files_as_people_save_them(text, tmp_path, name, content):
    messy, clean = text(name, content, label="label"), text("clean.csv", CLEAN, label="label")
    assert tokens(messy) == WANTED
    assert [sample.stored_digest for sample in stream_samples(messy, tmp_path)] == [
        s.stored_digest for s in stream_samples(clean, tmp_path)
    ]


def read_with_digests(dataset, root):
    hasher = DataHasher()
    token_ids = [sample.inputs["input_ids"].tolist() for sample in hasher.hash_samples(stream_samples(dataset, root))]
    return token_ids, hasher.get_digests()


@pytest.mark.parametrize(
    ("name", "template", "options"),
    [
        ("a.csv", "text,label\ngood {0},1\n{0} film,0\n", {"label": "label"}),
        ("a.tsv", "{0} good\t1\n{0} film\t0\n", {"text": 0, "label": 1}),
        ("a.jsonl", '{{"text": "good {0}"}}\n{{"text": "{0}"}}\n', {}),
        ("a.txt", "{0} good\n\nbad {0}\n", {}),
        ("a.txt", "{0} good\n\nbad {0}\n", {"window": 2}),
    ],
)
@pytest.mark.parametrize(
    ("word", "mark", "saved_as", "encoding"),
    [
        ("café", "\ufeff", "utf-8", None),
        ("café😀", "\ufeff", "utf-16-le", None),
        ("café😀", "\ufeff", "utf-16-be", None),
        ("café", "", "cp1252", "cp1252"),
        ("café", "", "cp037", "cp037"),
        ("映画ソ", "", "shift_jis", "shift_jis"),
        ("café😀", "", "utf-32", "utf-32"),
        ("café", "\ufeff", "utf-32-be", "utf-32"),
        ("café", "", "utf-16-le", "utf-16-le"),
        ("café", "\ufeff", "utf-16-le", "utf-16-le"),
        ("café", "\ufeff", "utf-8", "UTF-8"),
    ],
)
def test_the_encoding_changes_neither_the_samples_nor_the_fingerprint(
    text, tmp_path, name, template, options, word, mark, saved_as, encoding
):
    content = template.format(word)
    expected = read_with_digests(text(name, content, **options), tmp_path)
    saved = (mark + content.replace("\n", "\r\n")).encode(saved_as)
    assert read_with_digests(text(name, saved, encoding=encoding, **options), tmp_path) == expected


@pytest.mark.parametrize("encoding", ["cp9999", "", "base64", "rot13", "utf\0", 1252, b"utf-8"])
def test_an_unknown_encoding_is_refused_where_it_is_declared(encoding):
    with pytest.raises(DeclarationError, match=r"encoding is .*, which is not a text encoding"):
        data.Text("nowhere.csv", "nowhere.json", encoding=encoding)


@pytest.mark.parametrize("block_bytes", [1, 2, 3, 5])
@pytest.mark.parametrize(("saved_as", "encoding"), [("utf-8-sig", None), ("utf-16", None), ("utf-32", "utf-32")])
def test_a_block_may_end_inside_a_character_or_a_line_end(tmp_path, monkeypatch, block_bytes, saved_as, encoding):
    monkeypatch.setattr(decoding, "_BLOCK_BYTES", block_bytes)
    (tmp_path / "a.txt").write_bytes("é😀\r\n\r\na\u2028b\x0cc\rd\r".encode(saved_as))
    assert list(read_lines(tmp_path / "a.txt", encoding)) == ["é😀\n", "\n", "a\u2028b\x0cc\n", "d\n"]


@pytest.mark.slow
@pytest.mark.parametrize(("saved_as", "encoding"), [("utf-8", None), ("utf-16", None), ("cp1252", "cp1252")])
def test_a_large_file_streams_and_a_long_line_is_refused_before_its_end(tmp_path, monkeypatch, saved_as, encoding):
    monkeypatch.setattr(limits, "LINE", limits.Limit(10_000, "characters"))
    (tmp_path / "rows.tsv").write_bytes((("é" * 9_997 + "\t1\r") * 1_000).encode(saved_as))
    (tmp_path / "line.txt").write_bytes(("a\n" + "é" * 10_000_000).encode(saved_as))
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_rows(tmp_path / "rows.tsv", [0, 1], False, encoding)) == 1_000
        with pytest.raises(HarnessError, match=r"Line 2 .* more than 10,000 characters"):
            list(read_lines(tmp_path / "line.txt", encoding))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 5_000_000


def test_a_tsv_with_no_quoting_keeps_its_quotation_marks(text):
    dataset = text("a.tsv", '" good\t1\nfilm\t0\nbad "\t1\n', text=0, label=1)
    assert tokens(dataset) == [
        (ids('[CLS] " good [SEP]'), 1),
        (ids("[CLS] film [SEP]"), 0),
        (ids('[CLS] bad " [SEP]'), 1),
    ]


def test_plain_text_is_a_sample_on_each_line_and_is_never_padded_unasked(text):
    samples = list(text("a.txt", "good\n\n bad film\n", {"padding": PADDING}))
    assert [inputs["input_ids"].tolist() for inputs in samples] == [
        ids("[CLS] good [SEP]"),
        ids("[CLS] bad film [SEP]"),
    ]


def test_a_joined_pair_cut_and_padded(text):
    table = "a,b\ngood,bad\nvery very very good,bad\n"
    short, long = text("a.csv", table, text=(0, 1), header=True, max_length=6, pad=True)
    assert {name: values.tolist() for name, values in short.items()} == {
        "input_ids": ids("[CLS] good [SEP] bad [SEP] [PAD]"),
        "attention_mask": [1, 1, 1, 1, 1, 0],
        "token_type_ids": [0, 0, 0, 1, 1, 0],
        "position_ids": [0, 1, 2, 3, 4, 0],
    }
    assert long["input_ids"].tolist() == ids("[CLS] very very [SEP] bad [SEP]")


def test_a_stacked_pair_with_words_for_labels(text):
    options = {"text": (0, 1), "label": 2, "pair": "stacked", "classes": ["no", "yes"]}
    dataset = text("a.csv", "good film,bad,Yes\n", {"padding": {**PADDING, "direction": "Left"}}, **options)
    assert tokens(dataset) == [([ids("[CLS] good film [SEP]"), [9, *ids("[CLS] bad [SEP]")]], 1)]


def test_windows_run_across_lines(text):
    truncation = {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0}
    dataset = text("a.txt", "very good\nfilm , very\nbad film\n", {"truncation": truncation}, window=3)
    assert tokens(dataset) == [(ids("very good film"),) * 2, (ids(", very bad"),) * 2]


CUT_AT_FIVE = {"truncation": {"direction": "Right", "max_length": 5, "strategy": "LongestFirst", "stride": 0}}


@pytest.mark.parametrize(
    ("config", "options", "kept_words"),
    [
        ({"model_max_length": 4}, {}, "very bad"),
        ({"max_len": 4.0}, {}, "very bad"),
        ({"model_max_length": 4, "truncation_side": "left"}, {}, "good film"),
        ({"model_max_length": 7}, {"pad": True}, "very bad good film"),
        ({"model_max_length": 4}, {"max_length": 3}, "very"),
        ({"model_max_length": 4}, {"settings": CUT_AT_FIVE}, "very bad good"),
        # This is what transformers writes for a model with no limit.
        ({"model_max_length": int(1e30)}, {}, "very bad good film"),
        ({"do_lower_case": True}, {}, "very bad good film"),
    ],
)
def test_a_long_text_is_cut_at_the_length_in_the_tokenizers_configuration(text, tmp_path, config, options, kept_words):
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    (inputs,) = text("a.txt", "very bad good film", **options)
    padding = " [PAD]" if options.get("pad") else ""
    assert inputs["input_ids"].tolist() == ids(f"[CLS] {kept_words} [SEP]{padding}")


def test_the_tokenizers_configuration_does_not_cut_the_text_of_windows(text, tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{"model_max_length": 2}')
    assert tokens(text("a.txt", "very bad good film", window=4)) == [(ids("very bad good film"),) * 2]


@pytest.mark.parametrize(
    "config", ['{"model_max_length": "long"}', '{"model_max_length": 4, "truncation_side": "up"}', "[4]", "{"]
)
def test_a_broken_configuration_of_the_tokenizer_is_named_unless_it_is_not_needed(text, tmp_path, config):
    (tmp_path / "tokenizer_config.json").write_text(config)
    with pytest.raises(HarnessError, match=r"tokenizer_config\.json"):
        list(text("a.txt", "good"))
    assert len(list(text("a.txt", "good", max_length=8))) == 1


def test_a_split_is_spread_over_the_classes(text):
    sample, rest = text("a.csv", "".join(f"{'good ' * n},{int(n > 8)}\n" for n in range(1, 11)), text=0, label=1).split(
        4
    )
    assert (sorted(label for _, label in tokens(sample)), len(tokens(rest))) == ([0, 0, 1, 1], 6)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", CLEAN, {"label": "lable"}, "Did you mean 'label'"),
        ("a.csv", CLEAN, {"text": 0, "label": 1}, "line 1 of .*'label' is not a number(.|\n)*header=True"),
        ("a.csv", CLEAN, {"text": 2}, "no column 2"),
        ("a.csv", CLEAN + "good, film,1\n", {"label": "label"}, "Line 4 .* has 3 columns"),
        ("a.csv", CLEAN + '"good,1\nbad,0\n', {"label": "label"}, "Line 4 .* stray quotation mark"),
        ("a.csv", CLEAN + ",1\n", {}, "line 4 .* holds no text"),
        ("a.csv", CLEAN + "good,\n", {"label": "label"}, "line 4 .* holds no label"),
        ("a.csv", CLEAN + "good,nan\n", {"label": "label"}, "'nan' is not a number"),
        ("a.csv", "text;label\ngood;1,250\n", {"label": "label"}, "ambiguous"),
        ("a.csv", CLEAN.encode("cp1252"), {}, 'Line 3 .* is not UTF-8(.|\n)*encoding="cp1252"'),
        ("a.csv", CLEAN.encode("utf-32"), {}, "Line 1 .* is not UTF-8(.|\n)*encoding="),
        ("a.csv", CLEAN.encode("utf-16-le"), {}, "Line 1 .* is not UTF-8(.|\n)*encoding="),
        ("a.txt", "good\nbad\n".encode("utf-16")[:-1], {}, "Line 2 .* nor UTF-16(.|\n)*encoding="),
        ("a.csv", CLEAN.encode("cp1252"), {"encoding": "shift_jis"}, "Line 3 .* not text in encoding='shift_jis'"),
        ("a.csv", CLEAN.encode("utf-32-le"), {"encoding": "utf-32"}, r"a\.csv is not text in encoding='utf-32'"),
        ("a.txt", "good +2AA-", {"encoding": "utf-7", "window": 2}, "Line 1 .* not text in encoding='utf-7'"),
        ("a.csv", CLEAN + "good\0,1\n", {}, "Line 4 .* holds a NUL character"),
        ("a.txt", "good\nbad\0\0\0\n".encode("utf-16"), {}, "Line 2 .* holds a NUL character"),
        ("a.tsv", CLEAN, {"label": "label"}, "tabs between its columns(.|\n)*suffix .csv"),
        ("a.csv", "text,text\na,b\n", {}, "2 columns named 'text'"),
        ("a.csv", "text,label\n", {}, "has no samples"),
        ("a.csv", "text,label\ngood,posit\n", {"label": "label", "classes": ["positive"]}, "Did you mean 'positive'"),
        ("a.jsonl", '{"text": "good"}\n{"text"\n', {}, "Line 2 .* is not JSON"),
        ("a.json", '[{"text": "good"}, {"text": "bad"}]', {}, "a list of records"),
        ("a.txt", "good", {"window": 8}, "has 1 token"),
        ("a.txt", "good", {"pad": True}, "no length to pad to"),
        ("a.txt", "good", {"label": 1}, "has no columns"),
        ("a.txt", "version https://git-lfs.github.com/spec/v1\n", {}, "Git LFS pointer"),
    ],
)
def test_what_cannot_be_read_is_named(text, name, content, options, message):
    with pytest.raises(HarnessError, match=message):
        list(text(name, content, **options))
