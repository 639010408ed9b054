"""Runs an ONNX network, for a batch of episodes or for one live user."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

# Otherwise ONNX Runtime stores a device identifier and reports each model to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

EPISODE_AXIS = "user"
_CACHED_VALUES = 57_344  # Of the first input in one call; more pushes the layers out of the cache.


def open_session(model: bytes, alone: bool = False) -> Any:
    """An ONNX Runtime session; if `alone`, a quicker one for a single episode.

    From bytes, a model cannot pull in other files.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # Workers are processes.
    options.log_severity_level = 4
    if alone:
        options.add_free_dimension_override_by_name(EPISODE_AXIS, 1)
        options.enable_mem_reuse = False  # Each reuse costs a check, and the tensors are small.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class Runner:
    """Maps a network's inputs to its outputs. Threads may share it.

    Args:
        session: From `open_session(model)`.
        stated: The names of the inputs, in the order in which the model file lists them.
    """

    def __init__(self, model: bytes, session: Any, stated: Sequence[str]) -> None:
        self._model, self._session, self._stated = model, session, stated
        self._per_episode = {given.name: given.shape[0] == EPISODE_AXIS for given in session.get_inputs()}
        self._of_thread = threading.local()

    def run(self, inputs: Sequence[np.ndarray], names: Sequence[str] = ()) -> Sequence[np.ndarray]:
        """The outputs, from those of the named inputs that the network uses."""
        if len(inputs[0]) > 1:
            return self._run_batch(inputs, names or self._stated)
        bound = getattr(self._of_thread, "bound", None)
        if bound is None or bound.shapes != [array.shape for array in inputs]:
            bound = self._of_thread.bound = _Bound(self._session_alone, inputs, names or self._stated)
        return bound.run(inputs)

    @cached_property
    def _session_alone(self) -> Any:
        return open_session(self._model, alone=True)

    def _run_batch(self, inputs: Sequence[np.ndarray], names: Sequence[str]) -> Sequence[np.ndarray]:
        feed = {name: array for name, array in zip(names, inputs, strict=True) if name in self._per_episode}
        episodes = len(inputs[0])
        if episodes <= (step := max(1, _CACHED_VALUES // inputs[0][0].size)):
            return self._session.run(None, feed)
        parts = [
            self._session.run(
                None,
                {
                    name: own[first : first + step] if self._per_episode[name] else own
                    for name, own in feed.items()
                },
            )
            for first in range(0, episodes, step)
        ]
        return [np.concatenate(part) for part in zip(*parts, strict=True)]


class _Bound:
    """Buffers that stay bound to a session. For one user, copying is quicker than handing arrays over."""

    def __init__(self, session: Any, inputs: Sequence[np.ndarray], names: Sequence[str]) -> None:
        self.shapes, self._session, self._binding = (
            [array.shape for array in inputs],
            session,
            session.io_binding(),
        )
        places = {given.name: names.index(given.name) for given in session.get_inputs()}
        feed = {name: inputs[place].copy() for name, place in places.items()}
        self._inputs = list(zip(places.values(), feed.values(), strict=True))
        self._outputs = [array.copy() for array in session.run(None, feed)]
        outputs = dict(zip([made.name for made in session.get_outputs()], self._outputs, strict=True))
        for bind, buffers in ((self._binding.bind_input, feed), (self._binding.bind_output, outputs)):
            for name, buffer in buffers.items():
                bind(name, "cpu", 0, buffer.dtype, buffer.shape, buffer.ctypes.data)

    def run(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        for place, buffer in self._inputs:
            buffer[...] = inputs[place]
        self._session.run_with_iobinding(self._binding)
        return [buffer.copy() for buffer in self._outputs]
