"""The decoding of FastestDet, a detector whose output has a layout of its own."""

import numpy as np

from harness import decoders

SIDE = 352


def decode(outputs, inputs):
    """Turn a grid of [objectness, 4 box values, 80 class scores] for each cell into boxes."""
    grid = outputs[0]
    class_scores = grid[5:]
    scores = grid[0] ** 0.6 * class_scores.max(axis=0) ** 0.4
    rows, columns = np.nonzero(scores > 0.1)
    cells = grid[:, rows, columns]
    centres = (np.stack([columns, rows]) + np.tanh(cells[1:3])) / len(scores)
    sizes = 1 / (1 + np.exp(-cells[3:5]))
    boxes = SIDE * np.concatenate([centres - sizes / 2, centres + sizes / 2]).T
    return decoders.nms(boxes, scores[rows, columns], cells[5:].argmax(axis=0), iou=0.45, max_detections=100)
