"""Programs written against a release, and files stored with one, keep working."""

import inspect
import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx

import harness
from harness import cli
from harness.baselines import file_format, removals
from harness.plugin import options
from harness.plugin.fixture import ModelBaseline
from harness.plugin.gate_fixture import ModelGate
from harness.recipes.options import ConfigurableRecipe, get_default_options
from tests.support import guide_files, models

HERE = Path(__file__).parent


def signature(function):
    whole = inspect.signature(function)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in whole.parameters.values()]
    return re.sub(r"<\w+>", "...", str(whole.replace(parameters=parameters, return_annotation=whole.empty)))


def members(name, thing):
    if inspect.ismodule(thing):
        for member in sorted(thing.__all__):
            yield from members(f"{name}.{member}", getattr(thing, member))
    elif inspect.isclass(thing) and issubclass(thing, ConfigurableRecipe):
        yield from (f"{name}({option}={default!r})" for option, default in get_default_options(thing).items())
    else:
        yield name + ("" if getattr(thing, "_is_protocol", False) else signature(thing))
        if inspect.isclass(thing) and thing.__name__ in ("Dataset", "Gate", "ModelBaseline", "Subject"):
            for member, value in vars(thing).items():
                if not member.startswith("_"):
                    yield f"{name}.{member}{signature(value) if inspect.isfunction(value) else ''}"


def flags():
    _, command_parsers = cli.build_parsers()
    for command, parser in command_parsers.items():
        cli.load_command(command, parser)
        for action in parser.declared_arguments:
            yield f"harness {command} {' '.join(action.option_strings) or action.metavar}"

    class Group:
        found = []  # noqa: RUF012

        def getgroup(self, *_):
            return self

        def addoption(self, spelling, *_, **settings):
            self.found.append(f"pytest {spelling}")

    options.add_options(Group())
    yield from Group.found


def surface():
    fixtures = [*members("model_baseline", ModelBaseline), f"model_gate.check{signature(ModelGate.check)}"]
    return [*members("harness", harness), *fixtures, *flags()]


def test_the_public_names_signatures_and_flags():
    """A line of public.txt may gain an argument with a default, and lines may be added. Nothing else may change."""
    assert surface() == (HERE / "public.txt").read_text().splitlines()


def test_format_1_baselines_pass(project):
    shutil.copytree(HERE / "format1/baselines", project.path / "baselines")
    shutil.copyfile(HERE / "format1/suite.py", project.path / "test_gate.py")
    for run in (project.gate(), project.gate("--harness-variant=arm")):
        assert (run.status, len(run.passed)) == (0, 11), run.output


def write_files_of_each_kind(folder):
    guide_files.write_language_model(folder)
    guide_files.write_detector(folder)
    guide_files.write_denoiser(folder)
    guide_files.write_speech(folder)
    guide_files.write_translator(folder)
    guide_files.write_pipeline(folder)
    (folder / "segmenter").mkdir()
    guide_files.write_segmenter(folder / "segmenter")

    sample_folder = folder / "reference/test_data_set_0"
    sample_folder.mkdir(parents=True)
    models.linear(folder / "reference/model.onnx", np.float32([[1, 2], [3, 4]]))
    for name, values in (("input_0.pb", [[1, 1]]), ("output_0.pb", [[4, 6]])):
        onnx.save_tensor(onnx.numpy_helper.from_array(np.float32(values)), sample_folder / name)
    shutil.copyfile(HERE / "kinds/suite.py", folder / "test_gate.py")


def test_a_baseline_of_each_kind_passes(project):
    write_files_of_each_kind(project.path)
    shutil.copytree(HERE / "kinds/baselines", project.path / "baselines")
    run = project.gate("--harness-strict")
    assert run.status == 0, run.output


def test_a_format_2_results_file_records_the_baselines_of_its_release(project, command):
    assert command("refresh", "--from", HERE / "kinds/results.json")[0] == 0
    folder = HERE / "kinds/baselines"
    assert project.files() == {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.json")
    }


def test_the_baselines_of_each_kind_open_whole():
    for path in (HERE / "kinds/baselines").rglob("*.json"):
        assert json.loads(file_format.dumps(file_format.loads(path.read_bytes()))) == json.loads(path.read_bytes())


def test_format_1_files_open_whole():
    for path in (HERE / "format1/baselines").rglob("*.json"):
        if path.parent.name == removals.FOLDER:
            assert removals.read_reasons(path.read_bytes()) == {"_tests/test_gate/test_retired.json": "retired"}
        else:
            baseline = file_format.loads(path.read_bytes())
            assert json.loads(file_format.dumps(baseline)) == json.loads(path.read_bytes())
            assert baseline.accepted.digest == file_format.digest_figures(baseline.figures)


def test_a_format_1_results_file_opens_whole(command):
    stored = json.loads((HERE / "format1/results.json").read_text())
    status, out, _ = command("report", HERE / "format1/results.json", "--json", "--html", "report.html")
    assert (status, {key: json.loads(out)[key] for key in stored}) == (0, stored)


def test_a_format_2_results_file_opens_whole(command):
    stored = json.loads((HERE / "kinds/results.json").read_text())
    status, out, _ = command("report", HERE / "kinds/results.json", "--json", "--html", "report.html")
    del stored["checksum"]
    assert (status, {key: json.loads(out)[key] for key in stored}) == (1, stored)
