"""The checks. Each takes one kind of measurement of a model, which the gate then compares with a baseline.

`Accuracy`, `Fidelity`, `Weights` and `Memory` are a suite's default checks, as far as its data allow them. `Agreement`,
`Decoding`, `Latency`, `Invariants` and `ReferenceOutputs` run only where a suite lists them.
To write a check of your own, start with `Check`.
"""

from harness.checks.decoding.check import Decoding
from harness.checks.fidelity.check import Fidelity
from harness.checks.invariants.check import Invariants
from harness.checks.latency.check import Latency
from harness.checks.memory.check import Memory
from harness.checks.protocol import Check, Subject
from harness.checks.reference_outputs import ReferenceOutputs
from harness.checks.task.accuracy import Accuracy
from harness.checks.task.agreement import Agreement
from harness.checks.weights import Weights
from harness.core.observation import Observation
from harness.core.tolerance import Tolerance

__all__ = [
    "Accuracy",
    "Agreement",
    "Check",
    "Decoding",
    "Fidelity",
    "Invariants",
    "Latency",
    "Memory",
    "Observation",
    "ReferenceOutputs",
    "Subject",
    "Tolerance",
    "Weights",
]
