"""The search for graphs on which a recipe gives a wrong model, or refuses an ordinary one.

    python -m benchmarks.graphs [EXAMPLES [SEED]] [--keep FOLDER]

Each example is a random graph with one of the recipes. It prints how often each kind of finding occurs, and exits
with 1 if any model is wrong.
"""

import argparse
import logging
import re
import sys
from collections import defaultdict
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import onnx
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from benchmarks.targets import report_targets
from harness import HarnessError
from tests.support.random_graphs import RECIPES, RandomModel, RuntimeFault, random_models, try_recipe

RIGHT = "right"
NOTHING_TO_DO = "refused, since the recipe takes none of its layers"


def classify(model: RandomModel, recipe: object, min_ratio: float) -> str:
    """Return what became of one example, in words that are the same for all of its kind."""
    try:
        outcome = try_recipe(model, recipe)
    except RuntimeFault as fault:
        return f"OpenVINO {fault}: {recipe!r}"
    except Exception as error:
        return f"WRONG: {recipe!r} raised {type(error).__name__}: {str(error)[:120]}"
    if not isinstance(outcome, HarnessError):
        return RIGHT if outcome > min_ratio else f"WRONG: {recipe!r} is under {min_ratio} dB"
    if outcome.problem.endswith(" nothing."):
        return f"{NOTHING_TO_DO}: {recipe!r}"
    return "refused: " + re.sub(r"/\S+|'[^ ]*'(, '[^ ]*')*|\b\d+", "_", outcome.problem)[:400]


class Classifier:
    """The caller of `classify` in another process, since ONNX Runtime aborts on some models."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1)

    def __call__(self, model: RandomModel, recipe: object, min_ratio: float) -> str:
        try:
            return self._pool.submit(classify, model, recipe, min_ratio).result()
        except BrokenProcessPool:
            self._pool = ProcessPoolExecutor(1)
            return f"WRONG: {recipe!r} crashed its process"


def save_models(models: list[RandomModel], folder: Path) -> None:
    """Write the models of one kind of finding, numbered from the smallest."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, model in enumerate(sorted(models, key=lambda model: len(repr(model)))):
        onnx.save(model.proto, folder / f"{number}.onnx")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=int, nargs="?", default=20_000)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save every model that is not right there")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    models_by_kind = defaultdict(list)
    classifier = Classifier()

    @seed(args.seed)
    @settings(
        max_examples=args.examples,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(random_models(), st.sampled_from(RECIPES))
    def search(model: RandomModel, recipe_and_ratio: tuple[object, float]) -> None:
        kind = classifier(model, *recipe_and_ratio)
        models_by_kind[kind].append(model)
        if kind.startswith("WRONG"):
            print(f"{kind}\n{model!r}", file=sys.stderr, flush=True)
            if args.keep:
                save_models(models_by_kind[kind], args.keep / re.sub(r"\W+", "-", kind)[:80])

    search()
    for number, (kind, models) in enumerate(sorted(models_by_kind.items())):
        print(f"{number}: {len(models):,} {kind}")
        if kind != RIGHT and args.keep:
            save_models(models, args.keep / str(number))
    return report_targets({"no model is wrong": not any(kind.startswith("WRONG") for kind in models_by_kind)})


if __name__ == "__main__":
    sys.exit(main())
