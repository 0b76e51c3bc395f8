"""`harness compare`, which says how a second model differs from a first, with no baseline.

`comparison` gathers the report. `outputs` measures how far each output moved, and `structure` says what changed in the
interface and the weights.
"""
