"""The suites that wrote the files beside them: a baseline of each further kind, and results of format 2.

They stand for what users have stored, so they are never refreshed.
"""

from harness import Suite, checks, data, decoders, metrics, recipes

Suite(
    "language",
    "smollm-onnx",
    evaluation=data.Text("wiki.txt", "smollm-onnx", window=32).split(2)[0],
    recipes={"int4": recipes.WeightOnly(block_size=32)},
    checks=[checks.Accuracy(metrics.Perplexity()), checks.Decoding(), checks.Memory(context=256)],
)

average_precision = metrics.MeanAveragePrecision(decode=decoders.YoloV8())
Suite(
    "detector",
    "yolo.onnx",
    evaluation=data.Yolo("data.yaml", resize=64, letterbox=True),
    checks=[checks.Accuracy(average_precision), checks.Agreement(average_precision)],
)

Suite(
    "segmenter",
    "segmenter/segmenter.onnx",
    evaluation=data.Masks("segmenter/images", "segmenter/masks", resize=(64, 64)),
    checks=[checks.Accuracy(metrics.MeanIoU(classes=["background", "red", "green", "blue"]))],
)

Suite(
    "denoiser",
    "denoiser.onnx",
    evaluation=data.Npz("pairs.npz", inputs="noisy", labels="clean"),
    checks=[checks.Accuracy(metrics.Psnr())],
)

Suite(
    "speech",
    "whisper-onnx",
    evaluation=data.Audio("LJSpeech"),
    checks=[checks.Accuracy([metrics.Wer(), metrics.Cer()]), checks.Fidelity()],
)

Suite(
    "translation",
    "t5-onnx",
    evaluation=data.Text("pairs.tsv", "t5-onnx", text="source", target="target"),
    checks=[checks.Accuracy(metrics.Bleu())],
)


def refine(parts, inputs):
    state = parts["embed"]({"x": inputs["x"][None]})["y"]
    return (state + parts["step"]({"x": state})["y"])[0]


calibration, evaluation = data.Npz("samples.npz").split(4)
Suite(
    "pipeline",
    {"embed": "embed.onnx", "step": "step.onnx"},
    pipeline=refine,
    calibration=calibration,
    evaluation=evaluation,
    recipes={"int8": recipes.PerPart(step=recipes.Static())},
)

Suite("synthetic", "model.onnx", evaluation=data.Synthetic(), checks=[checks.Fidelity(), checks.Weights()])

Suite("reference", "reference/model.onnx", checks=[checks.ReferenceOutputs("reference")])


def test_from_a_fixture(model_gate):
    model_gate.check("model.onnx", recipes.Dynamic(), checks=[checks.Weights()])
