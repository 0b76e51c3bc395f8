"""Each parser of ours gets a sound file with a few cuts and splices. It reads it, or refuses it with a message."""

import io
import json
from contextlib import suppress

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import HarnessError, data, recipes
from harness.baselines import removals
from harness.baselines.branch.review import review_baselines
from harness.cli.flags import parse_shapes
from harness.core.quantities import parse_byte_count
from harness.data.readers import table
from harness.memory.traces.events import TraceEvents
from harness.models.file import open_model
from harness.models.onnx import skim
from harness.report import results_file
from harness.report.formats import exports
from harness.report.formats.markdown import format_markdown
from harness.report.formats.page import format_html
from tests.support import models
from tests.support.models import ROOT

STORED = ROOT / "tests/compatibility/format1"
SPLICES = [b"", b"-", b"0", b"1e999", b"9" * 30, b"null", b"[]", b"{}", b'"', b",", b";", b"\n", b"\0", b"\xff", b"NaN"]


@st.composite
def spoiled(draw, content):
    content = bytearray(content)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        content[start : start + draw(st.integers(0, 8))] = draw(st.sampled_from(SPLICES) | st.binary(max_size=4))
    return bytes(content)


@st.composite
def with_another_value(draw, content):
    """Still JSON, so that it gets past the first check."""
    holder = document = json.loads(content)
    while True:
        key = draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (isinstance(holder[key], dict | list) and holder[key] and draw(st.integers(0, 5))):
            holder[key] = draw(st.sampled_from([None, 0, -1, 1e308, -1e308, 1e-320, 10**40, "", "<", [], {}, True]))
            return json.dumps(document).encode()
        holder = holder[key]


def npz():
    np.savez(content := io.BytesIO(), x=np.ones((2, 2), "f4"), labels=np.arange(2))
    return content.getvalue()


def reported(path):
    document = results_file.read([path])
    return (
        format_html(document),
        format_markdown(document),
        exports.format_csv(document),
        exports.format_junit(document),
    )


BASELINE = (STORED / "baselines/digits/int8/accuracy.json").read_bytes()
READERS = {
    "t.csv": (
        b'title\n\ntext;label\n"a; ""b""";1,5\nc;2\n',
        lambda p: list(table.read_rows(p, ["text", "label"], False)),
    ),
    "t.tsv": (b'a "b\t1\nc\t2\n', lambda path: list(table.read_rows(path, [0, 1], False))),
    "t.jsonl": (b'{"text": "a", "label": 1}\n["b", 2]\n', lambda path: list(table.read_rows(path, [0, 1], False))),
    "a.npz": (npz(), lambda path: list(data.Npz(path, labels="labels"))),
    "trace.txt": (
        b'[\n{"ph":"X","pid":1,"tid":2,"ts":1,024,"dur":8,192,"name":"a"},\n]',
        lambda p: list(TraceEvents(p, len)),
    ),
    "m.xml": (b'<net><data offset="0" size="0" /><body></body></net>', open_model),
    "shapes.txt": (b"a=1,3,224,224 b:0=[1, 256]", lambda path: parse_shapes([path.read_text("latin-1")])),
    "size.txt": (b"1.5 GiB", lambda path: parse_byte_count("size", path.read_text("latin-1"))),
    "overrides.json": (
        b'{"x": [{"scale": 0.5, "zero_point": 1, "convert": {"quant_type": "qint8", "recv_nodes": ["a"]}}]}',
        lambda path: recipes.Static(tensor_quant_overrides=path).key,
    ),
    "removal.json": (
        b'{"reason": "r", "removed": ["a.json"], "schema": 1}',
        lambda p: removals.read_reasons(p.read_bytes()),
    ),
    "baseline.json": (
        BASELINE,
        lambda path: review_baselines({"b": BASELINE}, {"b": path.read_bytes()}, lambda *_: []),
    ),
    "results.json": ((STORED / "results.json").read_bytes(), reported),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", READERS)
@settings(max_examples=150)
@given(st.data())
def test_a_reader_gives_a_result_or_our_own_error(tmp_path, name, drawn):
    sound, read = READERS[name]
    (path := tmp_path / name).write_bytes(sound)
    assert name == "results.json" or read(path) is not None
    path.write_bytes(
        drawn.draw(spoiled(sound) | with_another_value(sound) if name.endswith(".json") else spoiled(sound))
    )
    with suppress(HarnessError):
        read(path)


@settings(max_examples=150)
@given(st.data())
def test_skimming_an_onnx_file_agrees_with_protobuf(tmp_path, drawn):
    sound = models.linear(tmp_path / "m.onnx", np.zeros((128, 129))).read_bytes()
    (path := tmp_path / "m.onnx").write_bytes(drawn.draw(spoiled(sound[:120])) + sound[120:-80] + sound[-80:])
    with suppress(HarnessError):
        open_model(path)
        whole, lean = (
            onnx.ModelProto.FromString(b) for b in (path.read_bytes(), skim.read_without_large_tensors(path))
        )
        assert lean.graph.node == whole.graph.node
        assert [(t.name, t.dims) for t in lean.graph.initializer] == [(t.name, t.dims) for t in whole.graph.initializer]
