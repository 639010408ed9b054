"""Tells whether a model that learnt one site is given the codebook that it was trained for."""

from functools import lru_cache
from hashlib import sha256
from typing import Any

import numpy as np

from beamtrack.protocol.layouts import tracker_name
from beamtrack.radio.codebook import Codebook
from beamtrack.support.errors import InputError


@lru_cache(maxsize=8)
def codebook_identity(codebook: Codebook) -> dict[str, Any]:
    """What a model records of its codebook: the size, the layout and a digest of each column."""
    digests = {
        name: sha256((np.round(np.asarray(column, complex), 4) + 0).tobytes()).hexdigest()[:16]
        for name, column in (codebook.arrays() | {"servable": codebook.servable}).items()
    }
    # Whether undescribed beams pass for a line depends on the recording, and changes nothing here.
    layout = sorted(codebook.layout.names - {"line", "unordered"})
    return {"beams": codebook.beams, "layout": ", ".join(layout) or "line", "columns": digests}


def check_codebook(tracker: Any, trained: dict[str, Any], codebook: Codebook) -> None:
    """Refuse a codebook other than the one whose identity is in the tracker's `model`."""
    if difference := codebook_difference(trained, codebook):
        raise InputError(
            f"tracker {tracker_name(tracker)}: {tracker.model} was trained for another codebook "
            f"({difference}); train a model for this one with beamtrack train"
        )


def codebook_difference(trained: dict[str, Any], codebook: Codebook) -> str | None:
    """How a codebook differs from the one of an identity, as far as both are described."""
    met = codebook_identity(codebook)
    for key in ("beams", "layout"):
        if trained[key] != met[key]:
            return f"{key}: {trained[key]}, not {met[key]}"
    differing = [name for name, own in met["columns"].items() if trained["columns"].get(name, own) != own]
    return f"they differ in {', '.join(differing)}" if differing else None
