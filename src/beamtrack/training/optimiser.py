"""The optimiser and schedule that all networks train with."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from beamtrack.training.model_file import BEAM_OFFSETS, SITE_WEIGHTS

_WARM_UP_STEPS = 50
_COOL_DOWN_SHARE = 0.6
_SITE_PACE = 15  # A site's own weights start from nothing, while the rest of an adapted network is trained.
_RULE, _RULE_RATE = "rule", 1.0


def training_device() -> torch.device:
    """A GPU where there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _update_mean(means: Any, latest: Any, count: Tensor | int) -> None:
    """Over the last 50 steps or so, and fewer early on, when the weights still move fast."""
    torch._foreach_lerp_(means, latest, max(0.02, 9 / (9 + int(count))))


class Optimiser:
    """Muon for the weight matrices and Adam for the rest, with a running average of the weights.

    A parameter named `rule` holds the logarithms of a probing rule's constants. Its gradient is a rare and
    noisy estimate on a scale of its own, so it is followed as it is.

    Attributes:
        weights: The other parameters, which move with momentum.
        steps: Those taken. A gradient that is not finite gives none.
    """

    def __init__(self, network: nn.Module, rate: float) -> None:
        self.network, self._rate, self.steps = network, rate, 0
        named = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._rule = [named.pop(_RULE)] if _RULE in named else []
        self.weights = list(named.values())
        self._offsets = [named.pop(name) for name in list(named) if BEAM_OFFSETS in name]
        names = [name for name, p in named.items() if p.ndim > 1 and len(p) >= 16]
        names.sort(key=lambda name: name.startswith(SITE_WEIGHTS))
        self._matrices = [named.pop(name) for name in names]
        self._general = sum(not name.startswith(SITE_WEIGHTS) for name in names)
        self._others = list(named.values())
        # Muon takes matrices only, so it gets flat views of the convolution kernels.
        self._views = [matrix.detach().view(len(matrix), -1) for matrix in self._matrices]
        self.average = AveragedModel(network, multi_avg_fn=_update_mean)

    @cached_property
    def _optimisers(self) -> dict[str, torch.optim.Optimizer]:
        """Made on first use, as that loads for a second what a worker never needs."""
        groups: list[dict[str, Any]] = [
            {"params": self._others},
            {"params": self._offsets, "pace": _SITE_PACE},
        ]
        matrices: list[dict[str, Any]] = [
            {"params": self._views[: self._general]},
            {"params": self._views[self._general :], "pace": _SITE_PACE},
        ]
        return {
            "muon": torch.optim.Muon(matrices, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
            "adam": torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True),
        }

    @torch.no_grad()
    def step(self, progress: float) -> None:
        """Descend once along the network's gradients. The rate falls to zero as `progress` nears 1."""
        rule = [(constants, constants.grad) for constants in self._rule if constants.grad is not None]
        size = nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        if not (size.isfinite() and all(gradient.isfinite().all() for _, gradient in rule)):
            return
        self.steps += 1
        for matrix, view in zip(self._matrices, self._views, strict=True):
            view.grad = None if matrix.grad is None else matrix.grad.reshape(view.shape)
        scale = min(self.steps / _WARM_UP_STEPS, 1, max(1 - progress, 0) / _COOL_DOWN_SHARE)
        for optimiser in self._optimisers.values():
            for group in optimiser.param_groups:
                group["lr"] = self._rate * scale * group.get("pace", 1)
            optimiser.step()
        for constants, gradient in rule:
            constants.sub_(gradient, alpha=_RULE_RATE * scale)
        self.average.update_parameters(self.network)

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of all that the next step depends on, the weights included."""
        tensors = self.network.state_dict(prefix="network.") | self.average.state_dict(prefix="average.")
        for kind, optimiser in self._optimisers.items():
            for place, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"{kind}.{place}.{name}": values for name, values in moments.items()}
        arrays = {name: values.cpu().numpy().copy() for name, values in tensors.items()}
        return arrays | {"rate": np.array(self._rate), "steps": np.array(self.steps)}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Go back to the moment at which `arrays` was called."""

        def under(prefix: str) -> dict[str, Tensor]:
            names = (name for name in arrays if name.startswith(prefix))
            return {name.removeprefix(prefix): torch.tensor(arrays[name]) for name in names}

        self._rate, self.steps = float(arrays["rate"]), int(arrays["steps"])
        self.network.load_state_dict(under("network."))
        self.average.load_state_dict(under("average."))
        for kind, optimiser in self._optimisers.items():
            places = {int(name.partition(".")[0]) for name in under(f"{kind}.")}
            moments = {place: under(f"{kind}.{place}.") for place in places}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
