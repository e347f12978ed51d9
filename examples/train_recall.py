"""Trains a tiny model to recall, once with Taylor attention and once with softmax.

A sequence lists some keys, each followed by its value, and then the same keys in another order. After each of
those, the model must give the value. The pairs are new in every sequence, so only attention can find them.
"""

from collections.abc import Callable
from functools import partial

import torch
from longwave.torch import rectify, taylor_attention
from torch import Tensor, nn
from torch.nn import functional

SYMBOLS = 16  # there are this many keys, and this many values
PAIRS = 8
WIDTH = 32
HEADS = 2
STEPS = 300

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]


def make_batch(count: int) -> tuple[Tensor, Tensor]:
    """The tokens, and the values that the last PAIRS of them ask for."""
    keys = torch.rand(count, SYMBOLS).argsort()[:, :PAIRS]
    values = torch.randint(SYMBOLS, (count, PAIRS))
    asked = torch.rand(count, PAIRS).argsort()
    listing = torch.stack([keys, SYMBOLS + values], -1).flatten(1)
    return torch.cat([listing, keys.gather(1, asked)], 1), values.gather(1, asked)


class Model(nn.Module):
    """One layer of attention. Each place also sees the token before it, which ties a value to its key."""

    def __init__(self, attention: Attention) -> None:
        super().__init__()
        self.attention = attention
        self.embed = nn.Embedding(2 * SYMBOLS, WIDTH)
        self.gain = nn.Parameter(torch.ones(2 * WIDTH))
        self.qkv = nn.Linear(2 * WIDTH, 3 * WIDTH)
        self.head = nn.Linear(WIDTH, SYMBOLS)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embed(tokens)
        x = rectify(torch.cat([x, functional.pad(x, (0, 0, 1, -1))], -1), self.gain)
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        logits: Tensor = self.head(self.attention(q, k, v).transpose(1, 2).flatten(2))
        return logits[:, -PAIRS:]


def accuracy(model: Model) -> float:
    tokens, values = make_batch(512)
    with torch.no_grad():
        return float((model(tokens).argmax(-1) == values).float().mean())


def train(name: str, attention: Attention) -> None:
    torch.manual_seed(0)
    model = Model(attention)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-2)
    before = accuracy(model)
    for _ in range(STEPS):
        tokens, values = make_batch(64)
        loss = functional.cross_entropy(model(tokens).flatten(0, 1), values.flatten())
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    print(f"{name}: recalls {before:.1%} before training, and {accuracy(model):.1%} after")


if __name__ == "__main__":
    train("taylor", taylor_attention)
    train("softmax", partial(functional.scaled_dot_product_attention, is_causal=True))
