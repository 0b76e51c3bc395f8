"""Files from Hugging Face, and models that are built from them."""

import hashlib
import os
from pathlib import Path

BUILT = Path(__file__).parent.parent / "build" / "models"


def downloaded(repository: str, file: str, sha256: str) -> Path:
    """Download the file, or find it in the Hugging Face cache."""
    from huggingface_hub import hf_hub_download

    path = Path(hf_hub_download(repository, file))
    with path.open("rb") as content:
        if hashlib.file_digest(content, "sha256").hexdigest() != sha256:
            raise ValueError(f"{file} of {repository} is not the one that the baselines were recorded with")
    return path


def written(name: str, content: bytes) -> Path:
    BUILT.mkdir(parents=True, exist_ok=True)
    draft = BUILT / f"{name}.{os.getpid()}.tmp"
    draft.write_bytes(content)
    return draft.replace(BUILT / name)
