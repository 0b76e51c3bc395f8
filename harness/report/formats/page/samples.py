"""The section of the HTML report that shows the samples that changed most, each with the predictions for it."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from harness.core.previews import Prediction, PreviewBox, SamplePreview
from harness.report.formats.page.markup import make_details, make_element
from harness.report.result import Result

_LEGEND = (
    "The samples that turned wrong since the baseline come first, and then those that are furthest from the original. "
    "A picture is the model's input, with its colours stretched."
)


def build_samples_section(results: Sequence[Result]) -> list[Element]:
    """Build a folding gallery for each model that has previews. Those of models that fail come first, and are open."""
    previewed_results = [result for result in results if result.samples]
    if not previewed_results:
        return []
    failed_models = {(result.suite, result.recipe) for result in results if result.failed}

    def has_failed(result: Result) -> bool:
        return (result.suite, result.recipe) in failed_models

    elements = [make_element("h2", "Samples that changed most"), make_element("p", _LEGEND)]
    for result in sorted(previewed_results, key=lambda result: not has_failed(result)):
        title = f"{result.suite} / {result.recipe}" + (f" on {result.runtime}" if result.runtime else "")
        gallery = make_element("div", *map(_build_card, result.samples), class_="gallery")
        name = make_element("b", title, class_="bad" if has_failed(result) else None)
        elements.append(make_details([name], gallery, is_open=has_failed(result) or len(previewed_results) == 1))
    return elements


def _build_card(sample: SamplePreview) -> Element:
    caption = make_element("figcaption", sample.name)
    if sample.label:
        caption.append(make_element("div", make_element("b", "label "), sample.label))
    card = make_element("figure", caption, class_="sample")
    if sample.text:
        card.append(make_element("blockquote", sample.text))

    # Boxes and masks need a picture for each model. A class is written beside the one picture.
    has_own_pictures = any(prediction.boxes or prediction.picture for prediction in sample.predictions)
    columns = []
    if sample.picture and not has_own_pictures:
        columns.append(_build_picture(sample.picture, boxes=[], description=sample.name))
    words = [_build_prediction(prediction, sample, has_own_pictures) for prediction in sample.predictions]
    columns += words if has_own_pictures else [make_element("div", *words)]
    card.append(make_element("div", *columns, class_="sides"))
    return card


def _build_prediction(prediction: Prediction, sample: SamplePreview, has_picture: bool) -> Element:
    words = make_element(
        "div", make_element("b", prediction.model), make_element("div", prediction.text), class_="said"
    )
    picture = prediction.picture or sample.picture
    if not has_picture or not picture:
        return words
    return make_element("div", _build_picture(picture, prediction.boxes, f"{sample.name}, {prediction.model}"), words)


def _build_picture(jpeg: str, boxes: Sequence[PreviewBox], description: str) -> Element:
    image = make_element("img", src=f"data:image/jpeg;base64,{jpeg}", alt=description)
    return make_element("div", image, *map(_build_box, boxes), class_="picture")


def _build_box(box: PreviewBox) -> Element:
    style = f"left:{box.left:.1%};top:{box.top:.1%};right:{1 - box.right:.1%};bottom:{1 - box.bottom:.1%}"
    return make_element("span", make_element("small", box.caption), class_="box", style=style)
