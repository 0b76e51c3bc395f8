"""Calibration and evaluation data. Declaring a dataset reads nothing; its samples stream when a test runs."""

from harness.data.dataset import Dataset
from harness.data.image_folder import ImageFolder
from harness.data.npz import Npz
from harness.data.samples import Samples
from harness.data.test_data_sets import TestDataSets
from harness.data.text import Text

__all__ = ["Dataset", "ImageFolder", "Npz", "Samples", "TestDataSets", "Text"]
