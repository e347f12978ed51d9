"""The packet rectifier as a module."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from longwave import _field, _rectifier
from longwave.torch import _checks

_TYPES = {getattr(torch, name): index for index, name in enumerate(_rectifier.TYPES)}


class _Replaced(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, _: Tensor, result: Tensor, mask: Tensor) -> Tensor:
        ctx.mask = mask
        return result.detach()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return gradients[0].masked_fill(ctx.mask, 0), None, None


class PacketRectifier(torch.nn.Module):
    """Repairs rows of [batch, length, hidden]: `x = rectifier(x)`. Healthy input comes back as it is.

    The options are those of longwave.field.PacketRectifier. It has no parameters or buffers, so a model's
    state_dict() stays as it was. Gradients pass through healthy values, and stop at repaired ones.
    """

    __module__ = "longwave.torch"

    def __init__(self, num_grid_points: int = _field.POINTS, **options: Any) -> None:
        super().__init__()
        self._core = _rectifier.PacketRectifier(num_grid_points, **options)

    @property
    def repairs(self) -> _rectifier.Repairs:
        return self._core.repairs

    @property
    def ranges(self) -> NDArray[np.float32] | None:
        return self._core.ranges

    def calibrate(self, x: Tensor) -> None:
        """Takes these packets to be healthy."""
        self._core.calibrate(x)

    def reset(self) -> None:
        """Forgets the splat's last rows, as before new sequences, and starts the count of repairs again."""
        self._core.reset()

    def before(self, block: torch.nn.Module) -> torch.utils.hooks.RemovableHandle:
        """From now on, rectifies the first positional argument of each call of the block."""
        return block.register_forward_pre_hook(self._hook)

    def _hook(self, _: torch.nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
        if not args:
            raise TypeError("a block with a rectifier before it must get its input as a positional argument")
        x = self.forward(args[0])
        return None if x is args[0] else (x, *args[1:])

    def forward(self, x: Tensor) -> Tensor:
        """A dense, healthy tensor is the usual case, and is spared the cost of DLPack."""
        if not torch.compiler.is_compiling() and type(x) is Tensor and x.is_cpu:
            try:
                batch, length, width = x.shape
                given = x.data_ptr(), _TYPES[x.dtype], batch * length, width, torch.get_num_threads()
                if x.is_contiguous() and self._core._leaves_alone(*given):
                    return x
            except (KeyError, RuntimeError, ValueError):
                pass  # the long way says what is wrong
        result: Tensor = self._rectify(x)
        return result

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _rectify(self, x: Tensor) -> Any:
        _checks.tensor("x", x, least_axes=3)
        rows = x if x.stride(-1) == 1 else x.contiguous()
        learns = x.requires_grad and torch.is_grad_enabled()
        result, mask = self._core._run(rows, _rectifier.packets("x", rows), wants_mask=learns)
        if result is rows:
            return x
        return result if mask is None else _Replaced.apply(x, result, mask)
