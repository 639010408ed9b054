"""A tracker's state, kept user by user, so that any users can be stepped as one batch."""

from collections.abc import Sequence

import numpy as np

from beamtrack.protocol.interface import State

Layout = dict[str, tuple[np.dtype, tuple[int, ...]]]
"""The type of each array in a state, and its axes after the first."""

Packed = Sequence[bytes]
"""One user's part of each array of a layout. No tracker can change it, even one that fails half way."""


def layout_of(state: State, episodes: int, expected: Layout | None = None) -> Layout:
    """The layout of a state of `episodes` episodes, or `TypeError` if it has none or not the expected one."""
    if not isinstance(state, dict):
        raise TypeError(f"the state must be a dict of arrays, not {type(state).__name__}")
    layout = {}
    for name, array in state.items():
        if not isinstance(array, np.ndarray) or array.dtype.hasobject:
            raise TypeError(f"state[{name!r}] must be a NumPy array of numbers, not {array!r:.40}")
        shape = array.shape
        if not shape or shape[0] != episodes:
            raise TypeError(f"state[{name!r}] must lead with the {episodes} episodes, but has shape {shape}")
        layout[name] = (array.dtype, shape[1:])
    if expected is not None and layout != expected:
        name = next(
            name for name in layout | expected if _describe(layout, name) != _describe(expected, name)
        )
        raise TypeError(
            f"state[{name!r}] was {_describe(expected, name)} and is now {_describe(layout, name)}"
        )
    return layout


def _describe(layout: Layout, name: str) -> str:
    if name not in layout:
        return "absent"
    dtype, shape = layout[name]
    return f"{dtype}[{', '.join(['episode', *map(str, shape)])}]"


def pack(state: State, layout: Layout, episodes: int) -> list[Packed]:
    """[episode] Each one's part of a state."""
    if episodes == 1:  # The usual case, in which slicing would take most of the time.
        return [[state[name].tobytes() for name in layout]]
    return [[state[name][at : at + 1].tobytes() for name in layout] for at in range(episodes)]


def unpack(packed: Sequence[Packed], layout: Layout) -> State:
    """A new state from packed[episode]."""
    episodes, join = (len(packed),), bytearray().join
    return {
        name: np.ndarray(episodes + shape, dtype, join(parts))
        for (name, (dtype, shape)), parts in zip(layout.items(), zip(*packed, strict=True), strict=True)
    }
