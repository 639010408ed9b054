"""A convolution over any layout: a weighted sum over a table of each node's neighbours."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad


def convolve(values: Tensor, taps: Tensor, weight: Tensor, addend: Tensor) -> Tensor:
    """[episode · node, output] from values[episode, node, input] and weight[tap · input, output].

    taps[node, tap] are node numbers; the one after the last stands for a neighbour of zeros.
    """
    return _Convolve.apply(pad(values, (0, 0, 0, 1)), taps, weight, addend)


@contextmanager
def quick_precision(device: torch.device) -> Iterator[torch.dtype]:
    """Multiply in half the bits while learning, if the processor is quick at that. Gives the type."""
    halved = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() and not torch.jit.is_tracing()
    with torch.autocast("cpu", torch.bfloat16, enabled=halved):
        yield torch.bfloat16 if halved else torch.float32


def _neighbours(values: Tensor, rows: Tensor) -> Tensor:
    return values.flatten(0, 1).index_select(0, rows.flatten()).view(len(rows), -1)


class _Convolve(torch.autograd.Function):
    """Gathers the neighbours again on the way back, which is quicker than keeping them for every frame."""

    @staticmethod
    def forward(context: Any, values: Tensor, taps: Tensor, weight: Tensor, addend: Tensor) -> Tensor:
        episodes, nodes = values.shape[:2]
        rows = (taps + nodes * torch.arange(episodes, device=taps.device)[:, None, None]).flatten(0, 1)
        weight = weight.to(values.dtype)
        context.save_for_backward(values, taps, weight, rows)
        context.addend_shape = addend.shape
        return _neighbours(values, rows) @ weight + addend

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        values, taps, weight, rows = context.saved_tensors
        (episodes, nodes, inputs), gradient = values.shape, gradients[0].to(values.dtype)
        first_tap = taps.numel() * torch.arange(episodes, device=taps.device)[:, None]
        readers, counts = taps.flatten().argsort(stable=True), taps.flatten().bincount(minlength=nodes)
        bags = (readers + first_tap).flatten(), (counts.cumsum(0) - counts + first_tap).flatten()
        of_values = embedding_bag(bags[0], (gradient @ weight.T).view(-1, inputs), bags[1], mode="sum")
        of_weight = (gradient.T @ _neighbours(values, rows)).T
        return (
            of_values.view_as(values),
            None,
            of_weight.float(),
            gradients[0].sum_to_size(context.addend_shape),
        )

    @staticmethod
    def symbolic(graph: Any, values: Any, taps: Any, weight: Any, addend: Any) -> Any:
        neighbours = graph.op("Flatten", graph.op("Gather", values, taps, axis_i=1), axis_i=2)
        return graph.op("Gemm", neighbours, weight, addend)
