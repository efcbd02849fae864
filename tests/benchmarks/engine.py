"""Times what an engine author would: the host's own cache, each option, and a reach beside PyTorch's FlexAttention.

The calls that are compared take turns, and the best time of each counts. Needs torch, and for `reach` a C++ compiler.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import polyrope as pr
import torch
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

CPU = pr.Context()
CAUSAL = pr.Mask.causal()
PRECISIONS = {"f32": pr.Type.F32, "bf16": pr.Type.BF16, "int8": pr.Type.INT8}
STORED = {
    "f32": (pr.Type.F32, torch.float32),
    "bf16": (pr.Type.BF16, torch.bfloat16),
    "f16": (pr.Type.F16, torch.float16),
}


def race(calls: Sequence[Callable[[], object]], runs: int) -> list[float]:
    def milliseconds(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        call()
        return 1e3 * (time.perf_counter() - start)

    return [min(times) for times in zip(*([milliseconds(call) for call in calls] for _ in range(runs)))]


def print_row(*cells: object) -> None:
    print("|", *(f"{cell:.2f} |" if isinstance(cell, float) else f"{cell} |" for cell in cells), flush=True)


def convention_for(channels: int) -> Any:
    pairs = [channels // 8, 3 * channels // 16, 3 * channels // 16]
    sections = ", ".join(f'{{"axis": "{axis}", "pairs": {count}}}' for axis, count in zip("thw", pairs))
    return pr.Convention.from_json(
        f'{{"polyrope_convention": 1, "rotary": {{"head_dim": {channels}, "sections": [{sections}]}}}}'
    )


def text(channels: int, tokens: int) -> Any:
    sequence = pr.Sequence(convention_for(channels))
    sequence.add(pr.text(tokens))
    return sequence


class Decoder:
    """The last token of a sequence, through so many layers that the keys come from memory."""

    def __init__(self, heads: int, key_heads: int, channels: int, tokens: int, kind: Any, dtype: torch.dtype) -> None:
        sequence = text(channels, tokens)
        self.past, self.angles = tokens - 1, sequence.angles(range(tokens - 1, tokens))
        self.keys = torch.randn(tokens, key_heads, channels).to(dtype)
        self.new = self.keys[-1:]
        self.q = torch.randn(1, heads, channels).to(dtype)
        self.layers = max(2, 50_000_000 // self.keys.nbytes)
        self.cache = pr.KvCache(sequence.convention, layers=self.layers, heads=key_heads, type=kind)
        past, angles = self.keys[:-1], sequence.angles(range(self.past))
        for layer in range(self.layers):
            pr.append(CPU, past, past, angles, self.cache.layer(layer))

    def in_our_cache(self, **options: Any) -> None:
        for layer in range(self.layers):
            pr.attend(CPU, self.q, self.new, self.new, self.angles, self.cache.layer(layer), **options)
        self.cache.truncate(self.past)

    def in_blocks(self, head_major: bool) -> Callable[[], None]:
        blocks = self.keys.unflatten(0, (-1, 16))
        blocks = blocks.transpose(1, 2).contiguous().transpose(1, 2) if head_major else blocks
        pools = [(blocks.clone(), blocks.clone()) for _ in range(self.layers)]
        table = torch.randperm(len(blocks), dtype=torch.int32)[None]
        slot = 16 * table[0, -1:].long() + 15

        def step() -> None:
            for k, v in pools:
                pr.append_paged(CPU, self.new, self.new, self.angles, k, v, slot)
                pr.attend_paged(CPU, self.q, self.angles, k, v, table, [self.past + 1])

        return step


def paged() -> None:
    print_row("Heads, channels, tokens", "Type", "Our cache, ms", "Blocks of 16", "The same, head-major")
    for heads, key_heads, channels, tokens in [
        (16, 8, 128, 4096),
        (32, 8, 128, 2048),
        (28, 4, 128, 4096),
        (16, 2, 128, 16384),
        (9, 3, 64, 8192),
    ]:
        for name, (kind, dtype) in STORED.items():
            decoder = Decoder(heads, key_heads, channels, tokens, kind, dtype)
            ours, *others = race([decoder.in_our_cache, decoder.in_blocks(False), decoder.in_blocks(True)], 20)
            shape = f"{heads}/{key_heads}, {channels}, {tokens:,}"
            print_row(shape, name, ours / decoder.layers, *(each / ours for each in others))


def options() -> None:
    print_row("Call", "Precision", "Plain, ms", "Cap of 50", "Cap of 2", "Key bias", "Sinks", "QK norm", "Tree")
    for label, heads, key_heads, channels, tokens in [
        ("Prompt", 16, 8, 128, 1024),
        ("Prompt", 12, 12, 64, 1024),
        ("Decode", 16, 8, 128, 4096),
    ]:
        norm = pr.Norm([1.0] * channels)
        each: list[dict[str, Any]] = [
            {},
            {"soft_cap": 50},
            {"soft_cap": 2},
            {"key_bias": torch.randn(tokens)},
            {"sinks": torch.randn(heads)},
            {"query_norm": norm, "key_norm": norm},
            {"mask": CAUSAL.with_tree([(node - 1) // 2 for node in range(64)])},
        ]
        for name, precision in PRECISIONS.items():
            dtype = torch.float32 if name == "f32" else torch.bfloat16
            if label == "Decode":
                decoder = Decoder(heads, key_heads, channels, tokens, precision, dtype)
                call, count = decoder.in_our_cache, decoder.layers
            else:
                q, k, v = (torch.randn(tokens, n, channels).to(dtype) for n in (heads, key_heads, key_heads))
                call, count = partial(pr.attend, CPU, q, k, v, text(channels, tokens).angles(), out=q.clone()), 1
            plain, *others = race([partial(call, **{"mask": CAUSAL, "precision": precision} | own) for own in each], 12)
            print_row(f"{label}, {heads}/{key_heads} x {channels}", name, plain / count, *(t / plain for t in others))


def flex_call(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, distances: Sequence[int]) -> partial[Any]:
    """Its block mask is made beforehand, and it has no rotation to do."""
    in_time, in_rows, in_columns = distances

    def near(_batch: Any, _head: Any, query: Any, key: Any) -> Any:
        same_time = (query // 1024 - key // 1024).abs() <= in_time
        return (
            same_time
            & ((query // 32 % 32 - key // 32 % 32).abs() <= in_rows)
            & ((query % 32 - key % 32).abs() <= in_columns)
        )

    torch.compiler.reset()
    blocks = create_block_mask(near, None, None, len(q), len(k), device="cpu")
    inputs = [x.transpose(0, 1).contiguous()[None] for x in (q, k, v)]
    return partial(torch.compile(flex_attention, dynamic=False), *inputs, block_mask=blocks)


def reach() -> None:
    print_row("Reach on 16 x 32 x 32", "FlexAttention, ms", *PRECISIONS)
    coordinates = torch.cartesian_prod(torch.arange(16.0), torch.arange(32.0), torch.arange(32.0))
    angles = convention_for(64).angles(coordinates.double().numpy())
    q, k, v, out = torch.randn(4, len(coordinates), 4, 64)
    for distances in [(1, 2, 2), (2, 7, 7), (15, 1, 1)]:
        flex = flex_call(q, k, v, distances)
        ours = partial(pr.attend, CPU, q, k, v, angles, mask=pr.Mask.none().with_reach(distances), out=out)
        rotated = [x.clone() for x in (q, k)]
        for x in rotated:
            pr.rotate(CPU, angles, x)
        inputs = [x.transpose(0, 1).contiguous()[None] for x in (*rotated, v)]
        torch.testing.assert_close(ours(), flex.func(*inputs, **flex.keywords)[0].transpose(0, 1), atol=1e-4, rtol=0)
        theirs, *times = race([flex, *(partial(ours, precision=each) for each in PRECISIONS.values())], 3)
        print_row(", ".join(map(str, distances)), round(theirs), *(theirs / each for each in times))


def main() -> None:
    parts = {"paged": paged, "options": options, "reach": reach}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    with torch.no_grad():
        for name in parser.parse_args().parts:
            parts[name]()
            print()


if __name__ == "__main__":
    main()
