"""Parquet tables as Hugging Face datasets store them."""

import io

import pyarrow as pa
from PIL import Image
from pyarrow import parquet


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path, row_group_size=3)
    return path


def image_cell(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return {"bytes": file.getvalue(), "path": None}
