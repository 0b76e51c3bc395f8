"""Which regressions the gate catches, and which harmless changes it fails, with its default tolerances.

    python -m benchmarks.detection [SUITE ...] [--whisper FOLDER]

It needs HARNESS_DATA, Hugging Face and qemu-user, and exits with 1 after a miss or a false alarm.
"""
