"""How many cores this process may use."""

import os

# Workers that share a machine set it for themselves and for their child processes.
SHARE = "HARNESS_THREADS"


def share() -> int | None:
    """None leaves the choice to each library."""
    given = os.environ.get(SHARE, "")
    return int(given) or None if given.isdecimal() else None


def cores() -> int:
    return share() or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
