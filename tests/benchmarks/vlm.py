"""Times whole models in polyrope-vlm beside OpenVINO GenAI with int8 weights, and prints a Markdown table.

The Qwen models have random weights of the released shapes; SmolVLM has its released weights. The prompts are an image
of about 1,000 tokens, a 1080p image, and about 8,800 tokens of mostly text. Each row is one answer: polyrope-vlm's
first, and a peer's after a warm-up on another image.

Needs openvino-genai, optimum-intel, nncf, torchvision and Pillow, and for the exporter transformers 4.57 and a torch
that has jit.trace (2.13 does). All models and their exports take 19 GB in FOLDER.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from vlm_checkpoints import RANDOM, RELEASED, checkpoint_of, export_of
from vlm_engines import MODES, Task, Timing, time_openvino, time_polyrope, time_transformers
from vlm_prompts import PROMPTS, prompt_of

HEADER = """\
| Model | Prompt (tokens) | Engine | First token | Over OpenVINO | Tokens a second | Over OpenVINO \
| Of the bandwidth | Peak memory | Over weights and cache |
|---|---|---|--:|--:|--:|--:|--:|--:|--:|"""


def in_own_process(function: Callable[..., Any], *arguments: object) -> Any:
    """Keeps torch and OpenVINO out of this process, whose memory would count towards its children's peaks."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def memory_bandwidth(programs: Path, threads: int) -> float:
    """In bytes a second, as `polyrope bench` measures it."""
    options = ["--only", "decode-1k", "--seconds", "0", "--threads", str(threads), "--json"]
    return 1e9 * json.loads(subprocess.check_output([programs / "polyrope", "bench", *options]))[0]["peak_gb_per_s"]


def timings(checkpoint: Path, task: Task, options: argparse.Namespace) -> Iterator[Timing]:
    """OpenVINO's comes first, since the others are held against it."""
    if "openvino" in options.peers:
        yield in_own_process(time_openvino, export_of(checkpoint), task)
    if "transformers" in options.peers:
        yield in_own_process(time_transformers, checkpoint, task)
    for mode in options.modes:
        yield time_polyrope(options.programs / "polyrope-vlm", checkpoint, mode, task)


def cells_of(timing: Timing, openvino: Timing | None, bandwidth: float) -> list[str]:
    first, speed = timing.seconds_to_first_token, timing.tokens_per_second
    return [
        timing.engine,
        f"{first:.2f} s",
        f"{openvino.seconds_to_first_token / first:.2f}x" if openvino else "",
        f"{speed:.1f}",
        f"{speed / openvino.tokens_per_second:.2f}x" if openvino else "",
        f"{timing.step_bytes * speed / bandwidth:.0%} of {bandwidth / 1e9:.0f} GB/s" if timing.step_bytes else "",
        f"{timing.peak_bytes / 1e9:.2f} GB",
        f"{timing.peak_bytes / timing.held_bytes:.2f}x" if timing.held_bytes else "",
    ]


def print_rows(checkpoint: Path, name: str, task: Task, options: argparse.Namespace) -> bool:
    """Returns whether every engine read and generated the same number of tokens."""
    first = None
    alike = True
    for timing in timings(checkpoint, task, options):
        first = first or timing
        if (timing.prompt_tokens, timing.new_tokens) == (first.prompt_tokens, task.new_tokens):
            # On a shared machine the bandwidth drifts, so it is measured right after each decode.
            bandwidth = memory_bandwidth(options.programs, options.threads)
            cells = cells_of(timing, first if "openvino" in options.peers else None, bandwidth)
        else:
            cells = [timing.engine, f"not comparable: {timing.prompt_tokens:,} tokens in, {timing.new_tokens} out"]
            alike = False
        print("|", " | ".join([checkpoint.name, f"{name} ({first.prompt_tokens:,})", *cells]), "|", flush=True)
    return alike


def parse_options() -> argparse.Namespace:
    models = [*RANDOM, *RELEASED]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="keeps checkpoints and exports between runs")
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[2] / "build/bin")
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--prompts", nargs="+", choices=PROMPTS, default=PROMPTS)
    parser.add_argument("--modes", nargs="*", choices=MODES, default=["bf16", "int8", "int4"], help="default: not f32")
    parser.add_argument(
        "--peers", nargs="*", choices=["openvino", "transformers"], default=["openvino"], help="default: openvino"
    )
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tokens", type=int, default=33, help="to generate, the first included")
    parser.add_argument("--small", action="store_true", help="two random layers and short prompts, to try the script")
    options = parser.parse_args()
    if options.tokens < 2:
        parser.error("--tokens must be at least 2, to time decode")
    return options


def main() -> None:
    options = parse_options()
    os.environ |= {"CI": "true", "NNCF_CI": "1"}  # with these, OpenVINO and NNCF send no telemetry
    checkpoints = {
        model: in_own_process(checkpoint_of, model, options.folder, options.small) for model in options.models
    }
    print(f"Threads: {options.threads}. New tokens: {options.tokens}.\n")
    print(HEADER, flush=True)
    alike = True
    for model, checkpoint in checkpoints.items():
        for name in options.prompts:
            task = Task(
                in_own_process(prompt_of, name, model, checkpoint, options.small), options.tokens, options.threads
            )
            alike &= print_rows(checkpoint, name, task, options)
    if not alike:
        raise SystemExit("the engines' token counts differ: see the rows that are not comparable")


if __name__ == "__main__":
    main()
