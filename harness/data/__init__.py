"""The datasets that give a suite its calibration data and its evaluation data.

Declaring a dataset reads nothing. Its samples are read one at a time, when a test runs.
"""

from harness.data.dataset import Dataset
from harness.data.readers.audio import Audio
from harness.data.readers.coco import Coco
from harness.data.readers.image_folder import ImageFolder
from harness.data.readers.image_table import ImageTable
from harness.data.readers.masks import Masks
from harness.data.readers.npy import Npy
from harness.data.readers.npz import Npz
from harness.data.readers.test_data_sets import TestDataSets
from harness.data.readers.text import Text
from harness.data.readers.yolo import Yolo
from harness.data.synthetic.dataset import Synthetic
from harness.data.user_samples import Samples

__all__ = [
    "Audio",
    "Coco",
    "Dataset",
    "ImageFolder",
    "ImageTable",
    "Masks",
    "Npy",
    "Npz",
    "Samples",
    "Synthetic",
    "TestDataSets",
    "Text",
    "Yolo",
]
