"""The shapes of well-known models. Speed depends on these, and not on what the weights have learnt."""

from dataclasses import dataclass

RANDOM_TYPES = ("Q4_K_M", "Q8_0", "Q4_0")


@dataclass(frozen=True)
class DeltaNet:
    key_heads: int
    value_heads: int
    head_size: int
    taps: int

    @property
    def values(self) -> int:
        return self.value_heads * self.head_size

    @property
    def channels(self) -> int:
        return 2 * self.key_heads * self.head_size + self.values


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
    full_every: int = 1  # the other layers slide, or are delta nets
    delta: DeltaNet | None = None
    sliding_head_size: int | None = None
    sharing_layers: int = 0  # the last ones, which have no keys or values of their own
    layer_input: int = 0

    def is_full(self, layer: int) -> bool:
        return (layer + 1) % self.full_every == 0

    def has_keys(self, layer: int) -> bool:
        return layer < self.layers - self.sharing_layers

    def head_size_in(self, layer: int) -> int:
        return self.head_size if self.is_full(layer) else self.sliding_head_size or self.head_size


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
    "random-qwen-3.5-4B": Shape(
        architecture="qwen35",
        layers=32,
        hidden=2560,
        feed_forward=9216,
        heads=16,
        kv_heads=4,
        head_size=256,
        vocabulary=248320,
        trained_length=262144,
        rope_base=1e7,
        epsilon=1e-6,
        tied=True,
        full_every=4,
        delta=DeltaNet(key_heads=16, value_heads=32, head_size=128, taps=4),
    ),
    "random-gemma-4-E4B": Shape(
        architecture="gemma4",
        layers=42,
        hidden=2560,
        feed_forward=10240,
        heads=8,
        kv_heads=2,
        head_size=512,
        vocabulary=262144,
        trained_length=131072,
        rope_base=1e6,
        epsilon=1e-6,
        tied=True,
        sliding_window=512,
        full_every=6,
        sliding_head_size=256,
        sharing_layers=18,
        layer_input=256,
    ),
}
