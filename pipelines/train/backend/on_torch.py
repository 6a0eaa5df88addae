"""All that is particular to Keras's PyTorch backend. `Backend` describes each function."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from pipelines.data.batches import Batches, Cropper, array_batches
from pipelines.train.options import TrainingOptions

CAN_EXPORT = False


def gpu_name() -> str | None:
    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def batches(cropper: Cropper, size: int, seed: int, options: TrainingOptions) -> Batches:
    return array_batches(cropper, size, seed)


def descend(optimizer: Any, weights: Sequence[Any], objective: Callable[[], tuple[Any, Any]]) -> Any:
    loss, logs = objective()
    gradients = torch.autograd.grad(loss, [weight.value for weight in weights])
    with torch.no_grad():
        optimizer.apply(gradients, weights)
    return logs


def compiled(step: Callable[..., Any], *, xla: bool) -> Callable[..., Any]:
    return step


def fused(step: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *inputs: torch.stack([step(*row) for row in zip(*inputs, strict=True)])


def export(model: Any) -> bytes:
    raise NotImplementedError("Only the TensorFlow backend exports.")


def is_out_of_memory(error: Exception) -> bool:
    # Keras raises a layer's error anew with the same class, and the CPU allocator's is a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error)
