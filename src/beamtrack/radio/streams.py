"""Random draws as pure functions of seed, purpose, episode, frame and position.

Nothing here has state, so no draw depends on batch size, order or the number of workers.
"""

from functools import cache
from hashlib import blake2b

import numpy as np
from scipy.special import ndtri

from beamtrack.support.jit import kernel, lean_kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def fold(key: np.uint64, counter: int) -> np.uint64:
    """The key of the sub-stream numbered `counter` (the SplitMix64 output function)."""
    bits = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def uniform_at(key: np.uint64, counter: int) -> float:
    """Draw number `counter` of a stream, strictly between 0 and 1."""
    return (np.int64(fold(key, counter) >> np.uint64(12)) + 0.5) / 2.0**52


def fold_each(keys: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """`fold` over keys[episode] and counters[episode]."""
    _fold_each(folded := keys.copy(), counters)
    return folded


@lean_kernel
def _fold_each(keys: np.ndarray, counters: np.ndarray) -> None:
    for episode in range(len(keys)):
        keys[episode] = fold(keys[episode], counters[episode])


@lean_kernel
def _fill_uniform(keys: np.ndarray, purpose: int, draws: np.ndarray) -> None:
    for episode in range(len(keys)):
        key = fold(keys[episode], purpose)
        for position in range(draws.shape[1]):
            draws[episode, position] = uniform_at(key, position)


@cache
def _code(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1


def episode_keys(seed: int, purpose: str, episodes: np.ndarray) -> np.ndarray:
    """One key for each of the numbered episodes[episode]."""
    root = np.full(len(episodes), _code(f"{seed}/{purpose}"), np.uint64)
    return fold_each(root, np.asarray(episodes, np.int64))


def uniform(keys: np.ndarray, purpose: str, count: int) -> np.ndarray:
    """Uniform draws[episode, count] for keys[episode]."""
    _fill_uniform(keys, _code(purpose), draws := np.empty((len(keys), count)))
    return draws


def normal(keys: np.ndarray, purpose: str, count: int) -> np.ndarray:
    """Standard normal draws[episode, count] for keys[episode]."""
    return ndtri(uniform(keys, purpose, count))
