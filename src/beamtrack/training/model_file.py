"""From a PyTorch network to a model file, and its weights back again."""

import io
import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from beamtrack.support.errors import InputError
from beamtrack.support.files import atomic_path
from beamtrack.trackers.models import FORMAT_VERSION, METADATA_KEY
from beamtrack.trackers.network_runner import EPISODE_AXIS

BEAM_OFFSETS = "quirks"
"""What model files call the learned offset of each beam."""
SITE_WEIGHTS = (BEAM_OFFSETS, "site.")
"""How the names of those weights begin that only an adapted network has."""


def export_network(
    network: torch.nn.Module,
    example: Sequence[np.ndarray],
    inputs: Sequence[str],
    outputs: Sequence[str],
    free_axes: dict[str, dict[int, str]],
    about: dict[str, Any],
    path: Path,
) -> None:
    """Write `network` as one ONNX file with `about` in its metadata. Axis 0 is free, as are `free_axes`."""
    device, buffer = next(network.parameters()).device, io.BytesIO()
    axes = {name: {0: EPISODE_AXIS} | free_axes.get(name, {}) for name in (*inputs, *outputs)}
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but keeps LSTMs whole and needs no further packages.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(
                torch.as_tensor(array[:1] if axes[name][0] == EPISODE_AXIS else array, device=device)
                for name, array in zip(inputs, example, strict=True)
            ),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=18,
            do_constant_folding=False,  # Folding would rename weights; ONNX Runtime folds when it loads.
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for node in model.graph.node:
        node.doc_string = ""
    stated = {"format": FORMAT_VERSION, "inputs": list(inputs)} | about
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(stated)})
    with atomic_path(path) as partial:
        partial.write_bytes(model.SerializeToString())


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """A model file's weights by name."""
    graph = onnx.load_from_string(path.read_bytes()).graph
    stored = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    # The exporter stores equal tensors once.
    return stored | {
        node.output[0]: stored[node.input[0]]
        for node in graph.node
        if node.op_type == "Identity" and node.input[0] in stored
    }


def load_weights(network: torch.nn.Module, path: Path, stored: dict[str, torch.Tensor] | None = None) -> None:
    """Copy the file's weights, or those `stored` for it, into the parameters of the same name and shape."""
    stored, required = stored or read_weights(path), dict(network.named_parameters())
    for name, values in network.state_dict().items():
        if name in stored and stored[name].shape == values.shape:
            values.copy_(stored[name])
        # These start afresh for a codebook that is new to the model.
        elif name in required and not name.startswith(SITE_WEIGHTS):
            raise InputError(f"{path}: the weights {name} are missing or have another shape")
