"""Named fields for kernels. Numba reads a NumPy record's fields as quickly as a matrix's columns."""

import dataclasses
from functools import cache
from typing import Any

import numpy as np


@cache  # Numba recognises the same dtype object sooner than an equal one.
def record(kind: Any = np.float64, /, *names: str, **other_kinds: Any) -> np.dtype:
    """The structured dtype with the fields `names` of one `kind`, and then those of other kinds."""
    return np.dtype([(name, kind) for name in names] + list(other_kinds.items()))


def constants_of(settings: Any, declared_by: type) -> np.ndarray:
    """The numbers among the fields of the dataclass `declared_by`, as an array of one record."""
    values = {field.name: getattr(settings, field.name) for field in dataclasses.fields(declared_by)}
    numbers = {name: value for name, value in values.items() if isinstance(value, int | float)}
    return np.array([tuple(numbers.values())], record(np.float64, *numbers))
