"""The listing of the images in a folder, in the same order on every machine."""

import os
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.core.files import require_folder
from harness.core.text import display_path
from harness.data.readers.image_classes import normalize_name

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".ppm", ".pgm", ".tif", ".tiff", ".webp", ".avif"}
# Hidden files, and what macOS adds to a zip archive.
_IGNORED_PREFIXES = (".", "__MACOSX")


class FolderContents(NamedTuple):
    """The folders and the image files that lie directly in one folder, each sorted by name."""

    folders: list[Path]
    images: list[Path]


def list_folder(folder: Path) -> FolderContents:
    """List the folders and the images in a folder, without what operating systems leave behind."""
    try:
        with os.scandir(folder) as all_entries:
            entries = [entry for entry in all_entries if not entry.name.startswith(_IGNORED_PREFIXES)]
    except OSError as error:
        raise HarnessError(
            f"The folder {display_path(folder)} cannot be read: {error.strerror}.", "Correct its permissions."
        ) from error
    contents = FolderContents(folders=[], images=[])
    for entry in sorted(entries, key=lambda entry: normalize_name(entry.name)):
        path = folder / entry.name
        # An entry knows its own kind without a look at the disk. `Path` copes with a link that leads nowhere.
        is_folder = path.is_dir() if entry.is_symlink() else entry.is_dir()
        if is_folder:
            contents.folders.append(path)
        elif path.suffix.lower() in IMAGE_SUFFIXES:
            contents.images.append(path)
        elif not path.exists():
            # A broken link is an error. It may have been a class, and losing one would shift the indices of the rest.
            require_folder(path, "folder")
    return contents


def find_images(folder: Path, ancestors: frozenset[Path] = frozenset()) -> list[Path]:
    """Return the images in a folder, followed by those in its subfolders at any depth.

    `ancestors` are the resolved paths of the folders that hold this one. They show a link that leads in a circle.
    """
    if folder.is_symlink() and folder.resolve() in ancestors:
        raise HarnessError(f"The link {display_path(folder)} leads back to a folder that holds it.", "Remove the link.")
    subfolders, images = list_folder(folder)
    for subfolder in subfolders:
        images.extend(find_images(subfolder, ancestors | {folder.resolve()}))
    return images
