"""Times polyrope-server beside llama-server, with one client and with several at once, and prints a Markdown table.

The clients start together and stream one answer each, by their own clock. No two requests share an image or a question.
The checkpoints and what they need are those of vlm.py.
"""

import argparse
import itertools
import json
import os
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from vlm import in_own_process
from vlm_checkpoints import RANDOM, checkpoint_of, gguf_of
from vlm_engines import COMPLETIONS, MODES, llama_command, response_to, serving, user_message
from vlm_prompts import PHOTO, QUESTION, SIZES

HEADER = """\
| Model | Prompt (tokens) | Server | Clients | Tokens a second, in all | While all decode | First token: median | Slowest \
| Longest wait for a token |
|---|---|---|--:|--:|--:|--:|--:|--:|"""


@dataclass(frozen=True)
class Stream:
    prompt_tokens: int
    new_tokens: int
    # When each piece of text came, in seconds from the request.
    times: list[float]


def messages_of(prompt: str, model: str) -> Iterator[dict[str, Any]]:
    from PIL import Image

    image = Image.open(PHOTO).resize(SIZES[model].region)
    for number in itertools.count(2):
        text = f"{number} cats: write their long story."
        yield {"role": "user", "content": text} if prompt == "text" else user_message(image.rotate(number), QUESTION)


def stream_of(port: int, tokens: int, message: dict[str, Any], **fields: Any) -> Stream:
    greedy = {"max_tokens": tokens, "temperature": 0, "top_k": 1}
    streamed = {"stream": True, "stream_options": {"include_usage": True}}
    start = time.perf_counter()
    with response_to(port, COMPLETIONS, messages=[message], **greedy, **streamed, **fields) as response:
        events = [(time.perf_counter() - start, json.loads(line[6:])) for line in response if line[:7] == b"data: {"]
    if not (usage := events[-1][1].get("usage")):
        raise SystemExit(f"a stream ended in {events[-1][1]}")
    times = [when for when, event in events if any(choice["delta"].get("content") for choice in event["choices"])]
    return Stream(usage["prompt_tokens"], usage["completion_tokens"], times)


def cells_of(streams: list[Stream]) -> list[str]:
    firsts = [stream.times[0] for stream in streams]
    gaps = [(end, end - begin) for stream in streams for begin, end in itertools.pairwise(stream.times)]
    all_decode = (max(firsts), min(stream.times[-1] for stream in streams))
    together = [gap for end, gap in gaps if all_decode[0] < end - gap and end <= all_decode[1]]
    return [
        f"{sum(stream.new_tokens for stream in streams) / max(stream.times[-1] for stream in streams):.1f}",
        f"{len(streams) / statistics.median(together):.1f}" if together else "Never",
        *(f"{seconds:.2f} s" for seconds in (statistics.median(firsts), max(firsts), max(gap for _, gap in gaps))),
    ]


def print_rows(model: str, server: str, command: list[str], options: argparse.Namespace, **fields: Any) -> None:
    with serving(command) as port:
        for prompt in options.prompts:
            messages = messages_of(prompt, model)
            stream_of(port, 2, next(messages), **fields)  # to warm up
            for clients in options.clients:
                with ThreadPoolExecutor(clients) as pool:
                    own = list(itertools.islice(messages, clients))
                    streams = list(pool.map(partial(stream_of, port, options.tokens, **fields), own))
                names = [model, f"{prompt} ({streams[0].prompt_tokens})", server, str(clients)]
                print(f"| {' | '.join(names + cells_of(streams))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the checkpoints are kept")
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[2] / "build/bin")
    parser.add_argument("--models", nargs="+", choices=SIZES, default=["qwen3-vl-2b"])
    parser.add_argument("--prompts", nargs="+", choices=["text", "region"], default=["text", "region"])
    parser.add_argument("--modes", nargs="*", choices=MODES, default=["bf16", "int8"])
    parser.add_argument("--clients", nargs="+", type=int, default=[1, 8])
    parser.add_argument("--tokens", type=int, default=96, help="of each answer")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--llama-server", type=Path, help="the peer's program")
    parser.add_argument("--llama-source", type=Path, help="llama.cpp's source tree, for its converter")
    options = parser.parse_args()

    print(HEADER, flush=True)
    at_once = str(max(options.clients))
    for model in options.models:
        checkpoint = in_own_process(checkpoint_of, model, options.folder, False)
        ours = [options.programs / "polyrope-server", "--model", checkpoint, "--threads", options.threads, "--quiet"]
        for mode in options.modes:
            print_rows(model, f"polyrope, {mode}", [*map(str, ours), *MODES[mode], "--max-running", at_once], options)
        if options.llama_server:
            gguf = in_own_process(gguf_of, checkpoint, options.llama_source)
            peer = llama_command(options.llama_server, gguf, options.threads)
            # It fails on an answer that is not UTF-8, which a random model's first tokens, the bytes, may make.
            no_bytes = {"logit_bias": [[token, False] for token in range(512)]} if model in RANDOM else {}
            print_rows(model, "llama-server, Q8_0", [*peer, "--parallel", at_once], options, **no_bytes)


if __name__ == "__main__":
    main()
