"""The recognition of data that have annotations: a COCO file, a YOLO dataset, masks, or a table of sounds."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.core.files import read_json
from harness.core.text import display_path
from harness.data.readers.coco import is_coco_document
from harness.data.readers.image_files import open_image
from harness.data.readers.image_listing import list_folder
from harness.data.readers.parquet import is_parquet
from harness.data.readers.table import is_plain_text
from harness.data.readers.transcripts import SOUND_SUFFIXES, TABLE_SUFFIXES, names_sound_files
from harness.data.readers.yolo_layout import YAML_SUFFIXES, holds_yolo_dataset

# The name of a folder of masks has one of these in it.
_MASK_WORDS = ("mask", "label", "seg", "annot", "gt")
_MASK_MODES = ("1", "L", "P", "I", "I;16")
_FILES_TO_TRY = 20


class AnnotatedData(NamedTuple):
    """A class in `harness.data`, and the paths that are its first arguments."""

    class_name: str
    paths: list[Path]


def find_annotated_data(path: Path, prefers_masks: bool) -> AnnotatedData | None:
    """Return how to read the data at a path, or None if they are of none of these kinds.

    Args:
        path: A file, or a folder.
        prefers_masks: Whether to choose the masks of a folder that has boxes too.
    """
    if path.is_file():
        return _recognize_file(path)
    if not path.is_dir():
        return None
    if _holds_sound(path):
        return AnnotatedData("Audio", [path])
    masks = _find_masks(path)
    if masks is None and prefers_masks:
        masks = _find_masks_beside(path)
    if masks is not None and prefers_masks:
        return masks
    if holds_yolo_dataset(path):
        return AnnotatedData("Yolo", [path])
    for json_file in sorted(path.glob("*.json")):
        coco = _recognize_coco(json_file)
        if coco is not None:
            return coco
    return masks


def _recognize_file(path: Path) -> AnnotatedData | None:
    suffix = path.suffix.lower()
    if suffix in YAML_SUFFIXES:
        return AnnotatedData("Yolo", [path])
    coco = _recognize_coco(path) if suffix == ".json" else None
    if coco is not None:
        return coco
    may_be_table = not is_plain_text(path) or suffix == ".txt"
    if may_be_table and not is_parquet(path) and names_sound_files(path):
        return AnnotatedData("Audio", [path])
    return None


def _recognize_coco(path: Path) -> AnnotatedData | None:
    try:
        document = read_json(path, "annotation file")
    except HarnessError:  # It may be JSON Lines.
        return None
    if not is_coco_document(document):
        return None
    # The file instances_val2017.json is of the folder val2017.
    subset = path.stem.rpartition("_")[2]
    candidates = []
    for parent in (path.parent, path.parent / ".."):
        candidates += [parent / "images" / subset, parent / subset, parent / "images", parent / "data", parent]
    file_names = [str(image.get("file_name")) for image in document["images"] if isinstance(image, dict)]
    for folder in candidates:
        if any((folder / name).is_file() for name in file_names[:_FILES_TO_TRY]):
            return AnnotatedData("Coco", [folder, path])
    raise HarnessError(
        f"{display_path(path)} is a COCO file, and its images are not beside it.",
        "Put them in a folder `images` there, or write the suite with data.Coco(images, annotations).",
    )


def _holds_sound(folder: Path) -> bool:
    if any(path.suffix in SOUND_SUFFIXES for path in folder.iterdir()):
        return True
    tables = [path for path in folder.iterdir() if path.suffix.lower() in TABLE_SUFFIXES]
    return any(names_sound_files(table) for table in tables)


def _find_masks(path: Path) -> AnnotatedData | None:
    """Find images and their masks, given the folder of the masks or the one that holds both folders."""
    if _looks_like_masks(path):
        return _pair_with_images(path)
    for folder in list_folder(path).folders:
        masks = _pair_with_images(folder) if _looks_like_masks(folder) else None
        if masks is not None:
            return masks
    return None


def _find_masks_beside(images: Path) -> AnnotatedData | None:
    """Find the folder beside that of some images which has a mask for each of them, and no other."""
    stems = {image.stem for image in list_folder(images).images}
    if not stems:
        return None
    with suppress(HarnessError):  # The user has not named these folders, so their faults do not matter.
        for folder in list_folder(images.absolute().parent).folders:
            is_candidate = not folder.samefile(images) and _looks_like_masks(folder)
            if is_candidate and {mask.stem for mask in list_folder(folder).images} == stems:
                return AnnotatedData("Masks", [images, folder])
    return None


def _looks_like_masks(folder: Path) -> bool:
    if not any(word in folder.absolute().name.lower() for word in _MASK_WORDS):
        return False
    files = list_folder(folder).images
    return bool(files) and files[0].suffix.lower() == ".png" and open_image(files[0]).stored.mode in _MASK_MODES


def _pair_with_images(masks: Path) -> AnnotatedData | None:
    """Find the folder beside that of the masks which has an image for the first of them."""
    stem = list_folder(masks).images[0].stem
    for folder in list_folder(masks.absolute().parent).folders:
        is_candidate = not folder.samefile(masks) and not _looks_like_masks(folder)
        if is_candidate and any(image.stem == stem for image in list_folder(folder).images):
            return AnnotatedData("Masks", [folder, masks])
    return None
