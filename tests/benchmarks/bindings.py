"""Times calls through Python beside the same ones in C++, as `polyrope bench` times them. Needs torch.

With --model, it times a model's answers beside polyrope-vlm's instead, and needs Pillow too.
"""

import argparse
import json
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polyrope as pr
import torch

ROOT = Path(__file__).parents[2]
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


def seconds_in_cpp(ids: list[int], seconds_to_first_token: float, tokens_per_second: float, **_: object) -> float:
    return seconds_to_first_token + ((len(ids) - 1) / tokens_per_second if len(ids) > 1 else 0)


def time_a_model(program: Path, name: str, file: Path, runs: int) -> None:
    from PIL import Image

    model, prompt = pr.Model.load(name, prefix_budget=0), "Describe this picture."
    model.generate("Hi", max_tokens=1)
    print("| Milliseconds | Tokens | `polyrope-vlm` | Python | outside C++ |\n|---|" + "--:|" * 4)
    for label, pixels in [("Text", 0), ("An image, at most 512x512", 512**2), ("An image, at most 2048x2048", 2048**2)]:
        flags = [f"--image={file}", f"--max-pixels={pixels}"] if pixels else []
        command = [str(program), f"--model={name}", f"--prompt={prompt}", "--max-tokens=32", "--json", "--quiet"]
        rows = []
        for _ in range(runs):
            printed = json.loads(subprocess.check_output(command + flags))
            image = Image.open(file).convert("RGB")
            began = time.perf_counter()
            answer = model.generate([image, prompt] if pixels else prompt, max_tokens=32, max_pixels=pixels or None)
            seconds = time.perf_counter() - began
            if answer.ids != printed["ids"]:
                raise SystemExit(f"{label}: the answers differ")
            rows.append([seconds_in_cpp(**printed), seconds, seconds - seconds_in_cpp(**vars(answer))])
        tokens = f"{len(answer.prompt_ids)} + {len(answer.ids)}"
        print(f"| {label} | {tokens} |", *(f"{1e3 * min(column):,.1f} |" for column in zip(*rows)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/polyrope")
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to repeat each call")
    parser.add_argument("--model", help="a vision-language model's folder or hub id")
    parser.add_argument("--image", type=Path, default=ROOT / "examples/cat.jpg")
    parser.add_argument("--runs", type=int, default=3, help="how often to ask the model each question")
    options = parser.parse_args()
    if options.model:
        time_a_model(options.program.with_name("polyrope-vlm"), options.model, options.image, options.runs)
        return

    print("| Microseconds, f32 | C++ | NumPy | NumPy, new output | PyTorch | PyTorch, new output |\n|---|" + "--:|" * 5)
    for workload in WORKLOADS:
        row = [cpp_microseconds(options.program, workload, options.seconds)]
        for convert in [torch.Tensor.numpy, torch.Tensor.detach]:
            for with_out in [True, False]:
                seconds = best_seconds(job(workload, convert, with_out), options.seconds)
                row.append(1e6 * seconds / workload.get("layers", 1))
        print(f"| {workload['name']} |", *(f"{each:,.{int(each < 100)}f} |" for each in row), flush=True)


if __name__ == "__main__":
    main()
