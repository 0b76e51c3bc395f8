"""Intel's landmarks-regression-retail-0009 as three IRs. With no data, its weights and memory are gated."""

from harness import Suite, recipes
from model_suites.public_data import DATA, needs_data

FOLDER = DATA / "ov-landmarks-0009"

landmarks = Suite(
    "landmarks",
    model=FOLDER / "FP32",
    recipes={"fp16": recipes.Prebuilt(FOLDER / "FP16"), "int8": recipes.Prebuilt(FOLDER / "FP16-INT8")},
    marks=needs_data,
)
