"""The shapes of well-known models. Speed depends on these, and not on what the weights have learnt."""

from dataclasses import dataclass

RANDOM_TYPES = ("Q4_K_M", "Q8_0", "Q4_0")


@dataclass(frozen=True)
class Shape:
    architecture: str  # as GGUF names it
    layers: int
    hidden: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    trained_length: int
    rope_base: float
    epsilon: float
    tied: bool
    sliding_window: int | None = None
    llama3_rope_factor: float | None = None


SHAPES = {
    "random-llama-3.1-8B": Shape(
        architecture="llama",
        layers=32,
        hidden=4096,
        feed_forward=14336,
        heads=32,
        kv_heads=8,
        head_size=128,
        vocabulary=128256,
        trained_length=131072,
        rope_base=5e5,
        epsilon=1e-5,
        tied=False,
        llama3_rope_factor=8,
    ),
    "random-gemma-3-1B": Shape(
        architecture="gemma3",
        layers=26,
        hidden=1152,
        feed_forward=6912,
        heads=4,
        kv_heads=1,
        head_size=256,
        vocabulary=262144,
        trained_length=32768,
        rope_base=1e6,
        epsilon=1e-6,
        tied=True,
        sliding_window=512,
    ),
}
