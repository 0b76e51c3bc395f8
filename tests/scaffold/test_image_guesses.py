"""The preprocessing that `harness init` and `harness compare` guess for images, where no file gives it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image

from harness.models.file import open_model
from harness.scaffold.annotated_data import find_annotated_data
from harness.scaffold.data_guessing import TextOptions, configure_with_data
from harness.scaffold.output_guessing import DecoderGuess, guess_agreement_metric, guess_decoder, takes_images
from harness.scaffold.raw_pixels import takes_raw_pixels
from harness.scaffold.source import SuiteSource
from tests.support import decoders, models
from tests.support.models import node
from tests.support.recipes import normal

IMAGE = {"x": [1, 3, 224, 224]}


def save_convolution(path, divisor=1, mean=0, gain=1, variance=None, is_classifier=False):
    """Save a convolution that is trained for pixels from 0 to 1, after the model has divided them."""
    nodes = [
        node("Div", "x divisor", "scaled"),
        node("Sub", "scaled mean", "centred"),
        node("Conv", "centred w", "map", "first", pads=[1] * 4),
    ]
    weights = {"divisor": np.float32(divisor), "mean": np.float32(mean)}
    weights["w"] = normal(0, 4, 3, 3, 3) * np.float32(gain / 3)
    if variance is not None:
        nodes.append(node("BatchNormalization", "map ones zeros zeros variance", "normalized", epsilon=0.0))
        weights |= {"ones": np.ones(4, "f"), "zeros": np.zeros(4, "f"), "variance": np.full(4, variance, "f")}
    nodes.append(node("GlobalAveragePool" if is_classifier else "Relu", nodes[-1].output[0], "y"))
    return models.save(path, nodes, IMAGE, {"y": [1, 4, 1, 1] if is_classifier else [1, 4, 224, 224]}, weights)


def save_photos(folder, seed=0, size=(40, 60)):
    folder.mkdir(parents=True)
    for number in range(3):
        Image.fromarray(np.uint8(128 + 20 * normal(3 * seed + number, *size, 3))).save(folder / f"{number}.png")


def save_row(path, width, name="y", last_op="Identity", dtype=TensorProto.FLOAT):
    """Save a model that gives one row of values for a small image."""
    nodes = [
        node("Cast", "x", "floats", to=TensorProto.FLOAT),
        node("Flatten", "floats", "flat"),
        node("MatMul", "flat w", "row"),
        node(last_op, "row", name),
    ]
    return models.save(path, nodes, {"x": (dtype, [1, 3, 8, 8])}, {name: [1, width]}, {"w": normal(0, 192, width)})


@pytest.mark.parametrize("is_ir", [False, True])
@pytest.mark.parametrize(
    ("options", "is_raw"),
    [
        ({}, False),
        ({"divisor": 255}, True),
        ({"divisor": 127.5, "mean": 1}, True),
        ({"gain": 1 / 255}, True),
        ({"gain": 1 / 255, "variance": 255**-2}, False),
    ],
)
def test_a_model_that_hardly_responds_to_pixels_up_to_1_takes_raw_ones(tmp_path, is_ir, options, is_raw):
    path = save_convolution(tmp_path / "m.onnx", **options)
    if is_ir:
        models.to_ir(path, tmp_path / "m.xml")
        path = tmp_path / "m.xml"
    assert takes_raw_pixels(open_model(path)) == is_raw


@pytest.mark.slow
def test_such_a_model_gets_synthetic_pictures_up_to_255(project, command):
    save_convolution(project.model, divisor=255)
    assert "The range of 'x' is a guess: from 0 to 255." in command("compare", "model.onnx", "model.onnx")[1]


@pytest.mark.parametrize(("is_classifier", "geometry"), [(True, "crop=224"), (False, "resize=(224, 224)")])
def test_real_images_get_raw_pixels_too_and_only_a_classifier_has_them_cropped(
    project, command, is_classifier, geometry
):
    save_convolution(project.model, divisor=255, is_classifier=is_classifier)
    save_photos(project.path / "photos")
    command("init", "model.onnx", "--data", "photos")
    assert f"{geometry}, scale=1)" in (project.path / "test_model.py").read_text()


@pytest.mark.parametrize(("op", "guess"), [("TopK", DecoderGuess("FinalBoxes")), ("Split", None)])
def test_final_boxes_may_follow_other_outputs_in_a_model_that_selects_them(tmp_path, op, guess):
    if op == "TopK":
        choice = node("TopK", "rows count", "boxes places", axis=1)
    else:
        choice = node("Split", "rows sizes", "boxes rest", axis=1)
    nodes = [node("Relu", "x", "heat"), node("Reshape", "x shape", "rows"), choice]
    weights = {"shape": np.int64([1, -1, 6]), "count": np.int64([100]), "sizes": np.int64([100, 24_988])}
    outputs = {"heat": [1, 3, 224, 224], "boxes": (TensorProto.FLOAT, [1, 100, 6])}
    assert guess_decoder(open_model(models.save(tmp_path / "m.onnx", nodes, IMAGE, outputs, weights))) == guess


@pytest.mark.parametrize("dtype", [TensorProto.UINT8, TensorProto.INT32, TensorProto.INT64])
def test_an_input_of_integers_gets_the_pixels_as_they_are(project, command, dtype):
    save_row(project.model, 10, dtype=dtype)
    save_photos(project.path / "photos")
    status, out, _ = command("compare", "model.onnx", "model.onnx", "--data", "photos")
    assert (status, "not broken" in out, "guess" in out) == (0, True, False)


@pytest.mark.parametrize(
    ("row", "folders", "has_labels", "has_top_class"),
    [
        ({"width": 128}, ("ann", "bob"), False, False),
        ({"width": 128}, ("1", "2"), False, False),
        ({"width": 100, "name": "features"}, ("1", "2"), False, False),
        ({"width": 128, "name": "logits"}, ("1", "2"), True, True),
        ({"width": 128, "last_op": "Softmax"}, ("cat", "dog"), False, True),
        ({"width": 2}, ("cat", "dog"), True, True),
    ],
)
def test_folders_are_labels_only_if_they_can_be_the_classes_of_the_model(
    tmp_path, row, folders, has_labels, has_top_class
):
    model = open_model(save_row(tmp_path / "m.onnx", **row))
    for seed, name in enumerate(folders):
        save_photos(tmp_path / "photos" / name, seed)
    suite_source = SuiteSource(tmp_path / "test_m.py", model)
    assert configure_with_data(suite_source, tmp_path / "photos", TextOptions()) == has_labels
    assert ("labelled=False" not in suite_source.dataset) == has_labels
    assert (guess_agreement_metric(model) is not None) == has_top_class


def test_no_recipe_is_calibrated_on_a_guess_beside_a_shipped_model(project, command):
    save_row(project.model, 10)
    save_photos(project.path / "photos")
    out = command("init", "model.onnx", "model.onnx", "--data", "photos")[1]
    assert "since it would be calibrated with the guessed scaling" in out
    assert 'recipes={"shipped": shipped}' in (project.path / "test_model.py").read_text()


def test_a_list_of_all_classes_beside_the_model_numbers_the_folders(project):
    model = open_model(save_row(project.model, 4))
    for seed, name in enumerate(("cat", "dog")):
        save_photos(project.path / "photos" / name, seed)
    (project.path / "classes-to-keep.txt").write_text("cat\ndog\n")
    (project.path / "Labels.txt").write_text("ant\r\ndog\r\nbee\r\ncat\r\n")
    suite_source = SuiteSource(project.path / "test_m.py", model, checks={"accuracy": "checks.Accuracy()"})
    assert configure_with_data(suite_source, project.path / "photos", TextOptions())
    assert [int(label) for _, label in suite_source.execute().evaluation] == [3, 3, 3, 1, 1, 1]


def save_free_map(path, stride):
    """Save a model of free size that adds its image to a pooled copy, which fits only at multiples of the stride."""
    nodes = [
        node("MaxPool", "x", "small", kernel_shape=[stride] * 2, strides=[stride] * 2),
        helper.make_node("Resize", ["small", "", "scales"], ["large"]),
        node("Add", "x large", "y"),
    ]
    shape = [1, 3, "h", "w"]
    return models.save(path, nodes, {"x": shape}, {"y": shape}, {"scales": np.float32([1, 1, stride, stride])})


@pytest.mark.parametrize(
    ("stride", "sizes", "is_kept"),
    [
        (1, [(40, 60), (33, 47)], True),
        (4, [(40, 60), (40, 60)], True),
        (4, [(40, 60), (41, 63)], False),
        (1, [(40, 60), (900, 900)], False),
    ],
)
def test_images_keep_their_sizes_if_the_model_runs_on_them(project, command, stride, sizes, is_kept):
    save_free_map(project.model, stride)
    (project.path / "photos").mkdir()
    for number, size in enumerate(sizes):
        Image.fromarray(np.uint8(128 + 20 * normal(number, *size, 3))).save(f"photos/{number}.png")
    status, out, _ = command("init", "model.onnx", "model.onnx", "--data", "photos")
    assert (status, "keep their own sizes" in out, "resize=" in out) == (0, is_kept, not is_kept)
    assert ("size is a guess: 224 by 224 pixels" in out) == (not is_kept)


@pytest.mark.parametrize(("size", "is_cropped"), [((224, 224), False), ((224, 300), True)])
def test_a_crop_is_announced_and_spares_images_that_already_fit(project, size, is_cropped):
    suite_source = SuiteSource(
        project.path / "test_m.py", open_model(save_convolution(project.model, is_classifier=True))
    )
    save_photos(project.path / "photos", size=size)
    configure_with_data(suite_source, project.path / "photos", TextOptions())
    assert ("crop=224" in suite_source.dataset) == is_cropped
    assert any("cropped to their middle" in note.text for note in suite_source.notes) == is_cropped


@pytest.mark.parametrize(
    ("step", "zero", "black", "white"), [(1 / 255, 128, -0.502, 0.498), (1, 124, -124, 131), (2, 128, 0, 255)]
)
def test_the_pixels_fill_an_uncommon_calibrated_range(project, step, zero, black, white):
    nodes = [node("QuantizeLinear", "x step zero", "code"), node("DequantizeLinear", "code step zero", "y")]
    shapes = {"x": [1, 3, 8, 8]}, {"y": [1, 3, 8, 8]}
    models.save(project.model, nodes, *shapes, {"step": np.float32(step), "zero": np.uint8(zero)})
    (project.path / "photos").mkdir()
    Image.fromarray(np.uint8(255 * np.eye(8))).save(project.path / "photos/line.png")
    suite_source = SuiteSource(project.path / "test_m.py", open_model(project.model), checks={"w": "checks.Weights()"})
    configure_with_data(suite_source, project.path / "photos", TextOptions())
    (pixels,) = suite_source.execute().evaluation
    assert (pixels.min(), pixels.max()) == pytest.approx((black, white), rel=0.01)


@pytest.mark.parametrize(("last_op", "has_agreement"), [("Softmax", True), ("Sigmoid", False), ("HardSigmoid", False)])
def test_a_row_of_coordinates_has_no_top_class_to_gate(project, command, last_op, has_agreement):
    save_row(project.model, 10, last_op=last_op)
    save_photos(project.path / "photos")
    out = command("init", "model.onnx", "model.onnx", "--data", "photos")[1]
    assert ("checks.Agreement(metrics.Top1())" in out) == has_agreement


@pytest.mark.parametrize(
    ("data", "numbers", "labels"),
    [("labels.csv", [2, 0], [3, 1]), ("photos", [0, 1, 2], [1, 2, 3]), ("photos", [2, 0], None)],
)
def test_a_table_labels_the_images_that_it_names_and_a_folder_only_if_it_names_all(project, data, numbers, labels):
    save_row(project.model, 10)
    save_photos(project.path / "photos")
    rows = "".join(f"{number}.png,{number + 1}\n" for number in numbers)
    (project.path / "labels.csv").write_text(f"File name,Class\n{rows}")
    suite_source = SuiteSource(project.path / "test_m.py", open_model(project.model))
    assert configure_with_data(suite_source, project.path / data, TextOptions()) == (labels is not None)
    samples = list(suite_source.execute_dataset()[0])
    assert len(samples) == len(labels or range(3))
    assert labels is None or [label for _, label in samples] == labels


@pytest.mark.parametrize("data", ["labels.csv", "photos"])
@pytest.mark.parametrize(
    ("file", "text"),
    [("classes.txt", "ant\nbee\ncat\n"), ("config.json", '{"id2label": {"0": "ant", "1": "bee", "2": "cat"}}')],
)
def test_a_table_of_class_names_takes_their_order_from_beside_the_model(project, data, file, text):
    save_row(project.model, 3)
    save_photos(project.path / "photos")
    (project.path / file).write_text(text)
    (project.path / "labels.csv").write_text("file,label\n0.png,Cat\n1.png,ant\n2.png,cat\n")
    suite_source = SuiteSource(project.path / "test_m.py", open_model(project.model))
    assert configure_with_data(suite_source, project.path / data, TextOptions())
    assert [label for _, label in suite_source.execute_dataset()[0]] == [2, 0, 2]


def test_a_model_that_gives_pictures_gets_pixels_from_0_to_1(project):
    models.save(project.model, [node("Relu", "x", "y")], IMAGE, {"y": IMAGE["x"]})
    save_photos(project.path / "photos")
    suite_source = SuiteSource(project.path / "test_m.py", open_model(project.model))
    configure_with_data(suite_source, project.path / "photos", TextOptions())
    assert next(iter(suite_source.execute_dataset()[0])).mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(("mask_count", "is_found"), [(3, True), (2, False)])
def test_masks_beside_the_images_are_taken_if_each_image_has_one(project, mask_count, is_found):
    save_photos(project.path / "photos")
    (project.path / "masks").mkdir()
    for number in range(mask_count):
        Image.new("L", (60, 40)).save(project.path / f"masks/{number}.png")
    masks = ("Masks", [project.path / "photos", project.path / "masks"])
    assert find_annotated_data(project.path / "photos", prefers_masks=True) == (masks if is_found else None)


@pytest.mark.parametrize("box_shape", [[1, 200, 4], [1, 200, 1, 4]])
def test_scores_with_their_boxes_in_another_output_are_those_of_an_ssd(project, box_shape):
    nodes = [node("Identity", "all_scores", "scores"), node("Identity", "all_boxes", "boxes")]
    weights = {"all_scores": np.zeros((1, 200, 21), "f"), "all_boxes": np.zeros(box_shape, "f")}
    models.save(project.model, nodes, IMAGE, {"scores": [1, 200, 21], "boxes": box_shape}, weights)
    assert guess_decoder(open_model(project.model)).class_name == "Ssd"


def save_recognizer(path):
    """Save a model that declares a free height, and runs only on a height of 48."""
    nodes = [
        node("ReduceMean", "x colours", "grey", keepdims=0),
        node("Transpose", "grey", "columns", perm=[0, 2, 1]),
        node("MatMul", "columns w", "logits"),
        node("Softmax", "logits", "frames"),
    ]
    weights = {"colours": [1], "w": normal(0, 48, 5)}
    return models.save(path, nodes, {"x": ["n", 3, "h", "w"]}, {"frames": ["n", "w", 5]}, weights)


def guess_dataset(model, path):
    suite_source = SuiteSource(model.with_name("test_m.py"), open_model(model))
    configure_with_data(suite_source, path, TextOptions())
    return suite_source.dataset


@pytest.mark.parametrize("size", [(48, 200), (54, 400), (40, 60)])
def test_a_recognizer_gets_a_size_on_which_it_runs_and_keeps_the_shape_of_its_letters(project, size):
    save_photos(project.path / "lines", size=size)
    options = guess_dataset(save_recognizer(project.model), project.path / "lines")
    assert options.endswith('resize=(48, 320), letterbox="line", mean=0.5, std=0.5)')


def test_a_detector_with_a_row_for_each_object_gets_whole_images_and_no_top_class(project):
    nodes = [node("NonZero", "x", "places"), node("Transpose", "places", "rows")]
    models.save(project.model, nodes, IMAGE, {"rows": (TensorProto.INT64, ["found", 4])})
    save_photos(project.path / "photos")
    assert "crop" not in guess_dataset(project.model, project.path / "photos")
    assert guess_agreement_metric(open_model(project.model)) is None


@pytest.mark.parametrize(("size", "expected"), [((110, 85), (96, 96)), ((1100, 850), (960, 736))])
def test_a_map_that_needs_multiples_of_its_stride_gets_about_the_size_of_the_images(project, size, expected):
    nodes = [node("SpaceToDepth", "x", "cells", blocksize=32), node("ReduceMax", "cells channels", "y")]
    models.save(project.model, nodes, {"x": [1, 3, "h", "w"]}, {"y": [1, 1, "rows", "columns"]}, {"channels": [1]})
    save_photos(project.path / "pages", size=size)
    assert f"resize={expected}" in guess_dataset(project.model, project.path / "pages")


@pytest.mark.parametrize(("other_shape", "class_name"), [([1, 896, 1], None), ([1, 32, 28], "YoloV5")])
def test_rows_whose_scores_are_another_output_are_no_yolo(tmp_path, other_shape, class_name):
    nodes = [node("Reshape", "x rows", "regressors"), node("ReduceMax", "regressors", "top", axes=[2])]
    nodes.append(node("Reshape", "top shape", "other"))
    weights = {"rows": np.int64([1, 896, 168]), "shape": np.int64(other_shape)}
    outputs = {"regressors": [1, 896, 168], "other": other_shape}
    guess = guess_decoder(open_model(models.save(tmp_path / "m.onnx", nodes, IMAGE, outputs, weights)))
    assert (guess and guess.class_name) == class_name


@pytest.mark.parametrize(("shape", "scaling"), [([1, 8, 8, 3], "mean=0.5, std=0.5"), ([1, 3, 8, 8], "mean=(0.485")])
def test_a_model_with_channels_last_is_taken_for_one_of_tensorflow(project, shape, scaling):
    nodes = [node("Flatten", "x", "flat"), node("MatMul", "flat w", "y")]
    models.save(project.model, nodes, {"x": shape}, {"y": [1, 10]}, {"w": normal(0, 192, 10)})
    save_photos(project.path / "photos")
    suite_source = SuiteSource(project.path / "test_model.py", open_model(project.model))
    configure_with_data(suite_source, project.path / "photos", TextOptions())
    assert scaling in suite_source.dataset


@pytest.mark.parametrize(("output_count", "is_cropped"), [(2, True), (3, False)])
def test_a_model_with_many_outputs_is_no_classifier_and_sees_the_whole_image(project, output_count, is_cropped):
    nodes = [node("ReduceMean", "x axes", f"y{number}", keepdims=0) for number in range(output_count)]
    outputs = {f"y{number}": [1, 3] for number in range(output_count)}
    models.save(project.model, nodes, IMAGE, outputs, {"axes": np.int64([2, 3])})
    save_photos(project.path / "photos")
    suite_source = SuiteSource(project.path / "test_model.py", open_model(project.model))
    configure_with_data(suite_source, project.path / "photos", TextOptions())
    assert ("crop=224" in suite_source.dataset) == is_cropped


def test_a_free_width_beside_a_fixed_height_follows_the_lines_and_is_named_as_a_guess(project):
    nodes = [node("ReduceMean", "x axes", "y", keepdims=0)]
    models.save(project.model, nodes, {"x": [1, 1, 64, "w"]}, {"y": [1, 64, "w"]}, {"axes": np.int64([1])})
    save_photos(project.path / "lines", size=(20, 200))
    suite_source = SuiteSource(project.path / "test_model.py", open_model(project.model))
    configure_with_data(suite_source, project.path / "lines", TextOptions())
    assert "resize=(64, 640)" in suite_source.dataset
    assert "The images' size is a guess: 64 by 640 pixels." in " ".join(note.text for note in suite_source.notes)


def test_the_cache_of_a_language_model_is_no_image(tmp_path):
    decoders.copy_export("past", tmp_path / "past")
    model = open_model(tmp_path / "past")
    assert (takes_images(model), guess_agreement_metric(model)) == (False, None)


@pytest.mark.parametrize(("side_input", "options"), [("scale_factor", "class_first=True, "), ("factor", "")])
def test_the_rows_of_a_paddle_detector_start_with_their_class(project, side_input, options):
    nodes = [
        node("NonZero", "x", "places"),
        node("Gather", "places six", "columns"),
        node("Transpose", "columns", "rows"),
    ]
    inputs = {**IMAGE, side_input: [1, 2]}
    models.save(project.model, nodes, inputs, {"rows": (TensorProto.INT64, ["found", 6])}, {"six": [0, 1, 2, 3, 2, 3]})
    assert f"FinalBoxes({options}min_score=0.25)" in guess_agreement_metric(open_model(project.model)).source


@pytest.mark.parametrize("suffix", ["", ":0"])
def test_a_detector_of_tensorflow_is_known_by_the_names_of_its_outputs(project, suffix):
    boxes, classes, scores = (f"detection_{word}{suffix}" for word in ("boxes", "classes", "scores"))
    nodes = [node("Reshape", "x rows", boxes), node("ReduceMax", boxes, classes, axes=[2], keepdims=0)]
    nodes.append(node("Sigmoid", classes, scores))
    outputs = {boxes: [1, 48, 4], classes: [1, 48], scores: [1, 48]}
    models.save(project.model, nodes, {"x": [1, 8, 8, 3]}, outputs, {"rows": [1, 48, 4]})
    source = guess_decoder(open_model(project.model)).format_source()
    assert source == 'decoders.FinalBoxes(order="yxyx", relative=True, category_ids=True)'


def test_a_table_that_names_images_gets_the_width_that_their_folder_gets(project):
    model = save_recognizer(project.model)
    graph = onnx.load(model)
    graph.graph.input[0].type.tensor_type.shape.dim[2].dim_value = 48
    onnx.save(graph, model)
    Image.new("RGB", (320, 24), "white").save(project.path / "line.png")
    (project.path / "lines.csv").write_text("file,text\nline.png,some words\n")
    assert 'resize=(48, 640), letterbox="line"' in guess_dataset(model, project.path / "lines.csv")


@pytest.mark.parametrize(("class_count", "geometry"), [(19, "resize=(224, 224)"), (1001, "crop=224")])
def test_a_classifier_from_keras_gets_whole_images_unless_it_is_for_imagenet(project, class_count, geometry):
    nodes = [node("ReduceMean", "x sides", "colour", keepdims=0), node("MatMul", "colour w", "logits")]
    weights = {"sides": [1, 2], "w": normal(0, 3, class_count)}
    models.save(project.model, nodes, {"x": [1, 224, 224, 3]}, {"logits": [1, class_count]}, weights)
    save_photos(project.path / "photos")
    assert geometry in guess_dataset(project.model, project.path / "photos")


@pytest.mark.parametrize("names", [("0", "90", "180"), ("1", "2", "3"), ("0", "1", "2")])
def test_a_numbered_folder_for_each_class_gives_their_order(project, names):
    save_row(project.model, 3)
    for index, name in enumerate(names):
        (project.path / "photos" / name).mkdir(parents=True)
        for copy in range(index + 1):
            Image.new("RGB", (8, 8), (index, copy, 0)).save(project.path / f"photos/{name}/{copy}.png")
    suite_source = SuiteSource(project.path / "test_m.py", open_model(project.model))
    assert configure_with_data(suite_source, project.path / "photos", TextOptions())
    assert sorted(label for _, label in suite_source.execute_dataset()[0]) == [0, 1, 1, 2, 2, 2]
