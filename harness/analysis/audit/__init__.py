"""`harness audit`, which plants faults in copies of a suite's models to see which of them its checks catch.

`catalogue` lists the kinds of fault, and chooses where to plant each. The modules whose names end in `faults` make
their patches. `auditing` runs the checks on each copy, and `advice` says what would catch a fault that they miss.
"""
