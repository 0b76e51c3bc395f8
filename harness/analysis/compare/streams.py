"""The run of a recurrent model as a stream, in which each step gets the state that the step before has given.

One step alone says little. The noise of a state may die away or build up, and only the later outputs show which.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harness.core.batch import Batch
from harness.core.errors import wrap_errors
from harness.engine.inference import require_numbers, take_row
from harness.engine.output_file import OutputRow, read_stored_batches, write_rows
from harness.engine.subject import CaseSubject
from harness.models.file import open_model
from harness.models.states import find_next_states

_OUTPUTS_FILE = "outputs"


class StreamSubject(CaseSubject):
    """A model whose samples are the steps of one stream. Its state starts as zeros, and is not among its outputs."""

    def batches(self) -> Iterator[Batch]:
        """Return the outputs of the steps, batch by batch."""
        name = ("stream", self._suite.token, self.name, self.runtime.name)
        result = self._runner.scratch.make_once(name, self._write_outputs)
        return read_stored_batches(result.folder / _OUTPUTS_FILE)

    def _write_outputs(self, folder: Path) -> None:
        write_rows(self._run_steps(), folder / _OUTPUTS_FILE)

    def _run_steps(self) -> Iterator[OutputRow]:
        model = open_model(self.path)
        next_states = find_next_states(model)
        session = self.load()
        states = None
        for position, feed in enumerate(self.inputs()):
            if states is None:
                states = {name: np.zeros_like(feed[name]) for name in next_states}
            origin = f"step {position} of a stream"
            with wrap_errors(f"Running {self.name} failed at {origin}", "Give --data that hold the states."):
                outputs = dict(zip(model.signature.outputs, session(feed | states), strict=True))
            require_numbers(outputs, self.name, origin)
            states = {name: outputs.pop(output_name) for name, output_name in next_states.items()}
            yield OutputRow(take_row(outputs, index=0, rows=1), label=None)
