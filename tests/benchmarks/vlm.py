"""Times whole models in polyrope-vlm beside OpenVINO GenAI, llama.cpp and transformers, and prints a Markdown table.

SmolVLM has its released weights, and the other models have random weights of the released shapes. The prompts are a
region of about 250 tokens, an image of about 1,000, a 1080p image, and about 8,800 tokens of mostly text. Each row is
one answer: polyrope-vlm's first, and a peer's after a warm-up on another image.

Needs transformers, torchvision and Pillow. OpenVINO needs openvino-genai, and optimum-intel for its exporter, which
wants a torch that has jit.trace (2.13 does), and transformers 5.15 for Qwen3.5 but 4.57 for the others. llama.cpp needs
sentencepiece for its converter, and takes settings from the environment: try LLAMA_ARG_FLASH_ATTN=on and off, and with
a BLAS build MTMD_BACKEND_DEVICE=BLAS. All models and OpenVINO's exports take 26 GB in FOLDER.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

from vlm_checkpoints import RANDOM, RELEASED, checkpoint_of, export_of, gguf_of
from vlm_engines import MODES, Task, Timing, time_llama_cpp, time_openvino, time_polyrope, time_transformers
from vlm_prompts import PROMPTS, prompt_of

HEADER = """\
| Model | Prompt (tokens) | Engine | First token | Over the fastest peer | Tokens a second | Over the fastest peer \
| Of the bandwidth | Peak memory | Weights, cache and states |
|---|---|---|--:|--:|--:|--:|--:|--:|--:|"""
PEERS = ["openvino", "llama.cpp", "transformers"]
NOT_IN_OPENVINO = ["paddleocr-vl", "glm-ocr"]  # neither optimum-intel 2.4 nor OpenVINO GenAI 2026.5 knows them


def in_own_process(function: Callable[..., Any], *arguments: object) -> Any:
    """Keeps torch and OpenVINO out of this process, whose memory would count towards its children's peaks."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def memory_bandwidth(programs: Path, threads: int) -> float:
    """In bytes a second, as `polyrope bench` measures it."""
    options = ["--only", "decode-1k", "--seconds", "0", "--threads", str(threads), "--json"]
    return 1e9 * json.loads(subprocess.check_output([programs / "polyrope", "bench", *options]))[0]["peak_gb_per_s"]


def peer_timings(model: str, checkpoint: Path, task: Task, options: argparse.Namespace) -> Iterator[Timing]:
    if "openvino" in options.peers and model not in NOT_IN_OPENVINO:
        export = export_of(checkpoint, options.exporter_python)
        yield in_own_process(time_openvino, export, options.openvino_settings, task)
    if "llama.cpp" in options.peers:
        gguf = in_own_process(gguf_of, checkpoint, options.llama_source)
        yield in_own_process(time_llama_cpp, options.llama_server, gguf, task)
    if "transformers" in options.peers:
        yield in_own_process(time_transformers, checkpoint, task)


def cells_of(timing: Timing, peers: list[Timing], programs: Path, threads: int) -> list[str]:
    first, speed = timing.seconds_to_first_token, timing.tokens_per_second
    # On a shared machine the bandwidth drifts, so it is measured right after each decode.
    bandwidth = memory_bandwidth(programs, threads) if timing.step_bytes else 0
    return [
        timing.engine,
        f"{first:.2f} s",
        f"{min(peer.seconds_to_first_token for peer in peers) / first:.2f}x" if peers else "",
        f"{speed:.1f}",
        f"{speed / max(peer.tokens_per_second for peer in peers):.2f}x" if peers else "",
        f"{timing.step_bytes * speed / bandwidth:.0%} of {bandwidth / 1e9:.0f} GB/s" if timing.step_bytes else "",
        f"{timing.peak_bytes / 1e9:.2f} GB",
        f"{timing.held_bytes / 1e9:.2f} GB" if timing.held_bytes else "",
    ]


def print_rows(model: str, checkpoint: Path, name: str, options: argparse.Namespace) -> bool:
    """Returns whether every engine read and generated the same number of tokens."""
    task = Task(in_own_process(prompt_of, name, model, checkpoint, options.small), options.tokens, options.threads)
    peers = list(peer_timings(model, checkpoint, task, options))
    ours = (time_polyrope(options.programs / "polyrope-vlm", checkpoint, mode, task) for mode in options.modes)
    first = None
    alike = True
    for timing in chain(peers, ours):
        first = first or timing
        if (timing.prompt_tokens, timing.new_tokens) == (first.prompt_tokens, task.new_tokens):
            cells = cells_of(timing, peers if alike else [], options.programs, options.threads)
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
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["openvino"], help="default: openvino")
    parser.add_argument("--openvino-settings", type=json.loads, default={}, help='as {"ATTENTION_BACKEND": "SDPA"}')
    parser.add_argument("--exporter-python", type=Path, default=sys.executable, help="a Python that has optimum-intel")
    parser.add_argument("--llama-server", type=Path, default="llama-server", help="llama.cpp's program of that name")
    parser.add_argument("--llama-source", type=Path, help="the same release's source tree, for its converter")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tokens", type=int, default=33, help="to generate, the first included")
    parser.add_argument("--small", action="store_true", help="two random layers and short prompts, to try the script")
    options = parser.parse_args()
    if options.tokens < 2:
        parser.error("--tokens must be at least 2, to time decode")
    if "llama.cpp" in options.peers and not options.llama_source:
        parser.error("llama.cpp as a peer needs --llama-source")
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
            alike &= print_rows(model, checkpoint, name, options)
    if not alike:
        raise SystemExit("the engines' token counts differ: see the rows that are not comparable")


if __name__ == "__main__":
    main()
