"""Longwave's operators for PyTorch, on the CPU and on CUDA. They work under autograd and torch.compile.

Tensors may have any strides, and are float32, float16 or bfloat16, in any mix. The arithmetic is in float32,
and a result has the type of the first argument, under autocast too.
"""

from longwave import _extras

with _extras.needed("torch"):
    from longwave.torch import _threads
    from longwave.torch._glu import glu
    from longwave.torch._packets import PacketRectifier
    from longwave.torch._rectify import rectify
    from longwave.torch._taylor import taylor_attention
    from longwave.torch._torus_rope import torus_rope
    from longwave.torch._wave import wave_attention

__all__ = ["PacketRectifier", "glu", "rectify", "taylor_attention", "torus_rope", "wave_attention"]

_threads.lend()
