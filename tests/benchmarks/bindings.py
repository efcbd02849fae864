"""Times calls through Python beside the same ones in C++, as `polyrope bench` times them. Needs torch."""

import argparse
import json
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polyrope as pr
import torch

QWEN = {"heads": 16, "kv_heads": 8, "head_dim": 128}
WORKLOADS: list[dict[str, Any]] = [
    {"name": "One token of one head", "kind": "prefill", "tokens": 1, "heads": 1, "kv_heads": 1, "head_dim": 128},
    {"name": "Decode at 1,100 tokens", "kind": "decode", "tokens": 1100, "layers": 28} | QWEN,
    {"name": "A prompt of 128 tokens", "kind": "prefill", "tokens": 128} | QWEN,
    {"name": "A prompt of 1,100 tokens", "kind": "prefill", "tokens": 1100} | QWEN,
]


def job(workload: dict[str, Any], convert: Callable[[torch.Tensor], Any], with_out: bool) -> Callable[[], object]:
    tokens, layers = workload["tokens"], workload.get("layers", 0)
    q, k, v, out = (convert(torch.randn(tokens, workload[h], 128)) for h in ["heads", "kv_heads", "kv_heads", "heads"])
    cpu, causal, prompt = pr.Context(), pr.Mask.causal(), pr.Sequence(pr.Convention.load("qwen3-vl"))
    angles = prompt.angles(prompt.add(pr.text(tokens)))
    if not layers:
        return lambda: pr.attend(cpu, q, k, v, angles, mask=causal, out=out if with_out else None)

    cache = pr.KvCache(prompt.convention, layers=layers, heads=workload["kv_heads"])
    for layer in range(layers):
        pr.append(cpu, k, v, angles, cache.layer(layer))
    q, k, v, out, angles = q[:1], k[:1], v[:1], out[:1], prompt.angles(prompt.add(pr.text(1)))

    def decode() -> None:
        for layer in range(layers):
            pr.attend(cpu, q, k, v, angles, cache.layer(layer), mask=causal, out=out if with_out else None)
        cache.truncate(tokens)

    return decode


def best_seconds(call: Callable[[], object], budget: float) -> float:
    times = timeit.repeat(call, number=1, repeat=3)
    return min(times + timeit.repeat(call, number=1, repeat=int(budget / min(times))))


def cpp_microseconds(program: Path, workload: dict[str, Any], budget: float) -> float:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump([workload], file)
        file.flush()
        answer = subprocess.check_output([program, "bench", "--workloads", file.name, "--json", f"--seconds={budget}"])
    return 1e3 * json.loads(answer)[0]["ms"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build/bin/polyrope")
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to repeat each call")
    options = parser.parse_args()

    print("| Microseconds, f32 | C++ | NumPy | NumPy, new output | PyTorch | PyTorch, new output |\n|---|" + "--:|" * 5)
    for workload in WORKLOADS:
        row = [cpp_microseconds(options.program, workload, options.seconds)]
        for convert in [torch.Tensor.numpy, torch.Tensor.detach]:
            for with_out in [True, False]:
                seconds = best_seconds(job(workload, convert, with_out), options.seconds)
                row.append(1e6 * seconds / workload.get("layers", 1))
        print(f"| {workload['name']} |", *(f"{time:,.{int(time < 100)}f} |" for time in row), flush=True)


if __name__ == "__main__":
    main()
