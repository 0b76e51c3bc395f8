"""The layout of a YOLO dataset on disk: which images belong to it, where their labels are, and its class names."""

from pathlib import Path
from typing import Any, NamedTuple

from harness.core.errors import HarnessError, wrap_errors
from harness.core.extras import import_extra
from harness.core.files import require_folder
from harness.core.text import did_you_mean, display_path
from harness.data.readers.image_listing import find_images
from harness.data.readers.text_lines import read_lines

YAML_SUFFIXES = (".yaml", ".yml")
_DEFAULT_SUBSET = "val"
_SUBSETS = ("train", "val", "valid", "test")
# Annotation tools put the names of the classes in a file of this name, often among the labels.
_CLASS_FILE = "classes.txt"


class YoloLayout(NamedTuple):
    """The files of one part of a dataset.

    Attributes:
        images: The image files, in order.
        class_names: The name of each class. It is empty if the dataset does not list them.
        has_keypoints: Whether each line of a label has keypoints after its box.
    """

    images: list[Path]
    class_names: list[str]
    has_keypoints: bool = False


def holds_yolo_dataset(folder: Path) -> bool:
    """Return whether a folder has a data.yaml, or images and labels that are text files."""
    has_text_labels = next((folder / "labels").rglob("*.txt"), None) is not None
    return (folder / "data.yaml").is_file() or ((folder / "images").is_dir() and has_text_labels)


def read_layout(path: Path, subset: str | None) -> YoloLayout:
    """Find the images and classes of the dataset at a path, which is a data.yaml or a folder."""
    if (path / "data.yaml").is_file():
        path = path / "data.yaml"
    if path.suffix.lower() in YAML_SUFFIXES:
        layout = _read_yaml_layout(path, subset or _DEFAULT_SUBSET)
    else:
        layout = _read_folder_layout(path, subset)
    # One image with no label has no object. But if all have none, the labels are somewhere else.
    if layout.images and not any(find_label_file(image).exists() for image in layout.images):
        first_image = layout.images[0]
        raise HarnessError(
            f"No image of {display_path(path)} has a label file. "
            f"That of {display_path(first_image)} would be {display_path(find_label_file(first_image))}.",
            "Put the labels there. For images with no labels, use data.ImageFolder and checks.Agreement.",
        )
    return layout


def find_label_file(image: Path) -> Path:
    """Return the path of an image's label file, which need not exist."""
    return _find_label_folder(image.parent) / f"{image.stem}.txt"


def _find_label_folder(image_folder: Path) -> Path:
    """Replace the last folder named "images" in a path with "labels". With none, the labels lie beside the images."""
    for folder in (image_folder, *image_folder.parents):
        if folder.name == "images":
            return folder.with_name("labels") / image_folder.relative_to(folder)
    return image_folder


def _read_folder_layout(folder: Path, subset: str | None) -> YoloLayout:
    require_folder(folder, "dataset")
    image_folder = folder / "images"
    if subset is not None:
        image_folder = image_folder / subset
    elif (image_folder / _DEFAULT_SUBSET).is_dir():
        image_folder = image_folder / _DEFAULT_SUBSET
    class_names: list[str] = []
    for class_file in (folder / _CLASS_FILE, _find_label_folder(image_folder) / _CLASS_FILE):
        if class_file.exists():
            class_names = _read_filled_lines(class_file)
    return YoloLayout(_list_images(image_folder), class_names)


def _list_images(folder: Path) -> list[Path]:
    """Return the images in a folder, and refuse a label file whose image is missing."""
    require_folder(folder, "folder of images")
    images = find_images(folder)
    label_files = {find_label_file(image) for image in images}
    for path in sorted(_find_label_folder(folder).rglob("*.txt")):
        if path not in label_files and path.name != _CLASS_FILE and not path.name.startswith("."):
            raise HarnessError(
                f"The label file {display_path(path)} has no image in {display_path(folder)}.",
                "Put its image there, or remove it.",
            )
    return images


def _read_yaml_layout(path: Path, subset: str) -> YoloLayout:
    yaml = import_extra("yaml", "data.Yolo", extra="detection")
    text = "".join(read_lines(path))
    with wrap_errors(f"{display_path(path)} is not YAML", "Correct it."):
        settings = yaml.safe_load(text)
    if not isinstance(settings, dict):
        settings = {}
    if subset == _DEFAULT_SUBSET and subset not in settings and "valid" in settings:
        subset = "valid"
    if not settings.get(subset):
        known_subsets = [name for name in _SUBSETS if settings.get(name)]
        raise HarnessError(
            f"{display_path(path)} names no images for {subset!r}.",
            f"Give data.Yolo another `subset`. {did_you_mean(subset, known_subsets)}",
        )
    entries = settings[subset]
    if not isinstance(entries, list):
        entries = [entries]
    images = []
    for entry in entries:
        source = _locate_entry(path, str(settings.get("path") or "."), str(entry))
        if source.suffix.lower() == ".txt":
            images += [source.parent / line.replace("\\", "/") for line in _read_filled_lines(source)]
        else:
            images += _list_images(source)
    return YoloLayout(images, _read_class_names(settings, path), has_keypoints="kpt_shape" in settings)


def _locate_entry(yaml_path: Path, base: str, entry: str) -> Path:
    """Return the folder or list that a data.yaml names.

    Its `path` is often that of another machine, and Roboflow's exports start each entry with a needless "../". So the
    entry is also looked for beside the file.
    """
    entry = entry.replace("\\", "/")
    folder = yaml_path.parent
    candidates = [folder / base / entry, folder / entry, folder / entry.removeprefix("../")]
    return next((candidate for candidate in candidates if candidate.exists()), candidates[0])


def _read_class_names(settings: dict[str, Any], path: Path) -> list[str]:
    names = settings.get("names")
    if names is None:
        class_count = settings.get("nc")
        return [str(index) for index in range(class_count)] if isinstance(class_count, int) else []
    if isinstance(names, list):
        return [str(name) for name in names]
    if isinstance(names, dict):
        names_by_index = {str(index): str(name) for index, name in names.items()}
        indices = [str(index) for index in range(len(names))]
        if names_by_index.keys() == set(indices):
            return [names_by_index[index] for index in indices]
    raise HarnessError(
        f"In {display_path(path)}, `names` is neither a list nor a name for each class from 0 on.", "Correct it."
    )


def _read_filled_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_lines(path) if line.strip()]
