"""What the gate catches, and what it cries wolf about, with its default tolerances.

    python -m benchmarks.detection [SUITE ...]

It needs HARNESS_DATA, Hugging Face and qemu-user, and exits with 1 after a miss or a false alarm.
"""
