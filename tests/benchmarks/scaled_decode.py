#!/usr/bin/env python3
"""Times decode past the trained length under each scaling that follows the length, over decode with no scaling.

Needs the Python package, and ml_dtypes.
"""

import json
import statistics
import time

import ml_dtypes
import numpy as np
import polyrope as pr

LAYERS, KEY_HEADS, HEAD_DIM, TRAINED_LENGTH, CHUNK = 8, 4, 128, 4096, 4000
SCALINGS: dict[str, dict[str, object]] = {
    "none": {},
    "longrope": {"factor": 32, "short_factor": [1] * (HEAD_DIM // 2), "long_factor": [4] * (HEAD_DIM // 2)},
    "dynamic": {"factor": 2},
    "tiered": {},
}


class Decoder:
    """A cache that was begun within the trained length, and has passed it."""

    def __init__(self, cpu: pr.Context, scaling: str, cache_type: pr.Type, group: int) -> None:
        fields = {"polyrope_convention": 1, "trained_length": TRAINED_LENGTH, "rotary": {"head_dim": HEAD_DIM}}
        convention = pr.Convention.from_json(json.dumps(fields | {"scaling": {"type": scaling, **SCALINGS[scaling]}}))
        dtype = np.float32 if cache_type == pr.Type.F32 else ml_dtypes.bfloat16
        random = np.random.default_rng(0)
        self.cpu, self.prompt = cpu, pr.Sequence(convention)
        self.cache = pr.KvCache(convention, layers=LAYERS, heads=KEY_HEADS, type=cache_type)
        self.q = random.standard_normal((1, group * KEY_HEADS, HEAD_DIM), np.float32).astype(dtype)
        self.k = random.standard_normal((CHUNK, KEY_HEADS, HEAD_DIM), np.float32).astype(dtype)
        for _ in range(2):
            angles = self.prompt.angles(self.prompt.add(pr.text(CHUNK)))
            for layer in range(LAYERS):
                pr.append(cpu, self.k, self.k, angles, self.cache.layer(layer))

    def seconds_for_a_token(self) -> float:
        start = time.perf_counter()
        angles = self.prompt.angles(self.prompt.add(pr.text(1)))
        for layer in range(LAYERS):
            pr.attend(self.cpu, self.q, self.k[:1], self.k[:1], angles, self.cache.layer(layer))
        return time.perf_counter() - start


def main() -> None:
    cpu = pr.Context()
    print("cache", "group", "ms with none", *list(SCALINGS)[1:], sep=" | ")
    for cache_type in (pr.Type.F32, pr.Type.BF16, pr.Type.INT8):
        for group in (1, 4):
            decoders = [Decoder(cpu, scaling, cache_type, group) for scaling in SCALINGS]
            rounds = [[decoder.seconds_for_a_token() for decoder in decoders] for _ in range(15)]
            plain, *scaled = map(statistics.median, zip(*rounds, strict=True))
            print(
                cache_type.name.lower(), group, f"{plain * 1e3:.1f}", *(f"{t / plain:.2f}" for t in scaled), sep=" | "
            )


if __name__ == "__main__":
    main()
