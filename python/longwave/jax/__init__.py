"""Longwave's operators for JAX, on the CPU and on CUDA.

They work under jit, vmap and grad, and on sharded arrays.
"""

from longwave import _extras

with _extras.needed("jax"):
    from longwave.jax import field
    from longwave.jax._operators import glu, rectify, taylor_attention, torus_rope
    from longwave.jax._packets import PacketRectifier, RectifierState
    from longwave.jax._wave import wave_attention

__all__ = [
    "PacketRectifier",
    "RectifierState",
    "field",
    "glu",
    "rectify",
    "taylor_attention",
    "torus_rope",
    "wave_attention",
]
