"""Times attention's forward and backward passes together, beside PyTorch's SDPA with transformers' rotation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polyrope.torch
import torch
from engine import convention_for, print_row, race

# batch, tokens, heads, key heads, channels, causal
SHAPES = [
    (32, 64, 4, 4, 32, False),
    (8, 256, 8, 8, 64, False),
    (2, 512, 16, 8, 128, True),
    (1, 1024, 16, 2, 128, True),
    (1, 4096, 4, 4, 64, True),
]


def with_sdpa(q: Any, k: Any, v: Any, cos: Any, sin: Any, causal: bool) -> Any:
    def rotated(x: Any) -> Any:
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat([-second, first], -1) * sin

    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    attention = torch.nn.functional.scaled_dot_product_attention
    return attention(rotated(q), rotated(k), v, is_causal=causal, enable_gqa=True).transpose(1, 2)


def both_passes(layer: Callable[..., Any], tensors: list[Any], dtype: torch.dtype) -> Callable[[], object]:
    leaves = [x.to(dtype, copy=True).requires_grad_() for x in tensors]
    arriving = torch.randn_like(leaves[0])
    return lambda: torch.autograd.grad(layer(*leaves), leaves, arriving)


def main() -> None:
    print_row("Batch x tokens, heads, channels", "PyTorch in f32, ms", "in bf16", "Speed over the faster: f32", "bf16")
    for batch, tokens, heads, key_heads, channels, causal in SHAPES:
        tensors = [torch.randn(batch, tokens, count, channels) for count in (heads, key_heads, key_heads)]
        coordinates = torch.arange(tokens)[:, None].expand(-1, 3)
        rotary = polyrope.torch.Rotary(convention_for(channels))
        calls = []
        for dtype in (torch.float32, torch.bfloat16):
            cos, sin = (x.repeat(1, 2).to(dtype) for x in rotary(coordinates))
            calls.append(both_passes(partial(with_sdpa, cos=cos, sin=sin, causal=causal), tensors, dtype))
            ours = partial(polyrope.torch.attend, coordinates=coordinates, rotary=rotary, causal=causal)
            calls.append(both_passes(ours, tensors, dtype))
        # Without bf16 instructions, PyTorch's bf16 takes seconds, and one run is enough to show that.
        (their_bf16,) = race(calls[2:3], 1)
        their_f32, f32, bf16 = race([calls[0], calls[1], calls[3]], 5)
        if their_bf16 < 3 * their_f32:
            (their_bf16,) = race(calls[2:3], 5)
        best = min(their_f32, their_bf16)
        shape = f"{batch} x {tokens:,}, {heads}/{key_heads}, {channels}" + (", causal" if causal else "")
        print_row(shape, their_f32, their_bf16, best / f32, best / bf16)


if __name__ == "__main__":
    main()
