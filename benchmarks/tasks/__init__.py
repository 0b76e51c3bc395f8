"""The time and memory of the gate for a detector and a segmenter, on 500 and 5,000 images, beside a plain script.

    python -m benchmarks.tasks [COUNT ...]

It needs HARNESS_DATA and an idle machine, and exits with 1 if a target is missed.
"""
