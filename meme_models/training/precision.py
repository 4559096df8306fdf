"""Train in bfloat16 on the CPUs that multiply it natively."""

import torch
from torch import nn

from meme_models.runtime.gpu import native_bfloat16


def fast_precision(network: nn.Module) -> torch.autocast:
    """The context to run `network` in. Its frozen layers are cast once here, not at every step."""
    on_cpu = next(network.parameters()).device.type == "cpu"
    native = on_cpu and native_bfloat16()
    for layer in network.modules():
        if native and isinstance(layer, nn.Linear) and not layer.weight.requires_grad:
            layer.bfloat16()
    return torch.autocast("cpu", torch.bfloat16, enabled=native)
