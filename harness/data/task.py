"""The tasks that the labels of a dataset can be for."""

from enum import Enum, auto


class Task(Enum):
    """What a dataset's labels are for. It decides the default metric of a suite, and nothing else."""

    CLASSIFICATION = auto()
    NEXT_TOKEN = auto()
    DETECTION = auto()
    SEGMENTATION = auto()
    TRANSCRIPTION = auto()
    TEXT_TO_TEXT = auto()
