"""Calls an ONNX Runtime session, for a batch of episodes or for one live user."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

EPISODE_AXIS = "user"
_CACHED_VALUES = 57_344  # Of the first input in one call; more pushes the layers out of the cache.


class Runner(threading.local):
    """Each thread has its own buffers.

    Args:
        stated: The names of the inputs, in the order in which the model file lists them.
    """

    def __init__(self, session: Any, stated: Sequence[str]) -> None:
        self._session, self._stated = session, stated
        self._per_episode = {given.name: given.shape[0] == EPISODE_AXIS for given in session.get_inputs()}
        self._outputs = [made.name for made in session.get_outputs()]
        self._bound_shapes: list[tuple[int, ...]] = []

    def run(self, inputs: Sequence[np.ndarray], names: Sequence[str] = ()) -> Sequence[np.ndarray]:
        """The outputs, from those of the named inputs that the network uses."""
        if (episodes := len(inputs[0])) == 1:
            return self._run_alone(inputs, names)
        feed, step = self._feed(inputs, names), max(1, _CACHED_VALUES * episodes // inputs[0].size)
        if episodes <= step:
            return self._session.run(self._outputs, feed)
        parts = [
            self._session.run(
                self._outputs,
                {
                    name: own[first : first + step] if self._per_episode[name] else own
                    for name, own in feed.items()
                },
            )
            for first in range(0, episodes, step)
        ]
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def _feed(self, inputs: Sequence[np.ndarray], names: Sequence[str]) -> dict[str, np.ndarray]:
        named = zip(names or self._stated, inputs, strict=True)
        return {name: array for name, array in named if name in self._per_episode}

    def _run_alone(self, inputs: Sequence[np.ndarray], names: Sequence[str]) -> Sequence[np.ndarray]:
        """For one user, handing arrays over takes longer than copying them into buffers that stay bound."""
        if (shapes := [array.shape for array in inputs]) != self._bound_shapes:
            self._bind(inputs, names)
            self._bound_shapes = shapes
        for buffer, array in zip(self._input_buffers, inputs, strict=True):
            buffer[...] = array
        self._session.run_with_iobinding(self._binding)
        return [buffer.copy() for buffer in self._output_buffers]

    def _bind(self, inputs: Sequence[np.ndarray], names: Sequence[str]) -> None:
        self._bound_shapes, self._input_buffers = [], [array.copy() for array in inputs]
        feed, self._binding = self._feed(self._input_buffers, names), self._session.io_binding()
        self._output_buffers = [array.copy() for array in self._session.run(self._outputs, feed)]
        outputs = dict(zip(self._outputs, self._output_buffers, strict=True))
        for bind, buffers in ((self._binding.bind_input, feed), (self._binding.bind_output, outputs)):
            for name, buffer in buffers.items():
                bind(name, "cpu", 0, buffer.dtype, buffer.shape, buffer.ctypes.data)
