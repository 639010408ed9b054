"""Tracker states as rows of one table, so that any users can be taken out as a batch."""

import numpy as np

from beamtrack.protocol.interface import State

Layout = dict[str, tuple[np.dtype, tuple[int, ...]]]
"""The type of each array in a state, and its axes after the first."""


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


class StateTable:
    """The states of numbered rows. `layout` is that of the first state put in."""

    def __init__(self) -> None:
        self.layout: Layout | None = None
        self.free_rows: list[int] = []
        self._columns: State = {}
        self._rows = 0

    def take(self, rows: list[int]) -> State:
        """A copy of the states of rows[episode], which a tracker may change at no risk to the table."""
        where = np.array(rows)
        return {name: column.take(where, 0) for name, column in self._columns.items()}

    def put(self, rows: list[int], state: State) -> None:
        """Overwrite rows[episode], which came from `new_rows`."""
        # Both ways are several times cheaper than an index array, for the usual lone user.
        numbers = np.array(rows)
        where = slice(rows[0], rows[0] + 1) if len(rows) == 1 else numbers
        for name, column in self._columns.items():
            if column.ndim == 1:
                column.put(numbers, state[name])
            else:
                column[where] = state[name]

    def new_rows(self, state: State, episodes: int) -> list[int]:
        """Unused rows[episode] with room for a state of `episodes` episodes."""
        lacking = max(0, episodes - len(self.free_rows))
        self.free_rows += range(self._rows, self._rows + lacking)
        self._rows += lacking
        self.layout = layout_of(state, episodes)
        for name, (dtype, shape) in self.layout.items():
            column = self._columns.setdefault(name, np.zeros((0, *shape), dtype))
            if len(column) < self._rows:
                self._columns[name] = np.zeros((2 * self._rows, *shape), dtype)
                self._columns[name][: len(column)] = column
        return [self.free_rows.pop() for _ in range(episodes)]
