"""Times polyrope-vlm beside transformers, on random weights of the released Qwen3-VL-2B shape.

One image of 1,000 tokens; time to the first token, decode speed against memory bandwidth, and peak memory.
Needs torch, transformers and Pillow, 4.3 GB in FOLDER, and 14 GB of memory for transformers in f32.
"""

import argparse
import json
import math
import multiprocessing
import os
import resource
import shutil
import subprocess
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
TOKENIZER = ROOT / "tests/data/vlm/tokenizer.json"
IMAGE_PROCESSOR = {
    "size": {"shortest_edge": 65536, "longest_edge": 16777216},
    "patch_size": 16,
    "merge_size": 2,
    "image_mean": [0.5] * 3,
    "image_std": [0.5] * 3,
}

Figures = dict[str, Any]


def config_of(small: bool) -> dict[str, Any]:
    ids = {token["content"]: token["id"] for token in json.loads(TOKENIZER.read_bytes())["added_tokens"]}
    return {
        "model_type": "qwen3_vl",
        "tie_word_embeddings": True,
        "image_token_id": ids["<|image_pad|>"],
        "video_token_id": ids["<|video_pad|>"],
        "vision_start_token_id": ids["<|vision_start|>"],
        "vision_end_token_id": ids["<|vision_end|>"],
        "text_config": {
            "num_hidden_layers": 2 if small else 28,
            "vocab_size": 8192 if small else 151936,
            "hidden_size": 2048,
            "intermediate_size": 6144,
            "num_attention_heads": 16,
            "num_key_value_heads": 8,
            "head_dim": 128,
            "max_position_embeddings": 262144,
            "rope_theta": 5e6,
            "rope_scaling": {"rope_type": "default", "mrope_section": [24, 20, 20]},
        },
        "vision_config": {
            "depth": 2 if small else 24,
            "deepstack_visual_indexes": [] if small else [5, 11, 17],
            "hidden_size": 1024,
            "intermediate_size": 4096,
            "num_heads": 16,
            "out_hidden_size": 2048,
            "num_position_embeddings": 2304,
            "patch_size": 16,
        },
    }


def write_checkpoint(folder: Path, small: bool) -> int:
    """Keeps weights that are there already. Returns the bytes that one decode step reads of them."""
    import torch
    import transformers
    from PIL import Image
    from safetensors.torch import save_file

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config_of(small)))
    (folder / "preprocessor_config.json").write_text(json.dumps(IMAGE_PROCESSOR))
    shutil.copyfile(TOKENIZER, folder / "tokenizer.json")
    Image.open(ROOT / "examples/cat.jpg").resize((1280, 800)).save(folder / "image.png")
    with torch.device("meta"):
        model = transformers.AutoModelForImageTextToText.from_config(transformers.AutoConfig.from_pretrained(folder))
    shapes = {name: tensor.shape for name, tensor in model.named_parameters()}

    if not (folder / "model.safetensors").exists():
        torch.manual_seed(0)
        noise = (0.02 * torch.randn(1_000_003)).bfloat16()  # a prime, so that no two rows are alike
        tensors = {}
        for name, shape in shapes.items():
            values = noise.repeat(math.ceil(shape.numel() / len(noise)))[: shape.numel()].view(shape)
            tensors[name] = values + (len(shape) == 1 and name.endswith("weight"))
        save_file(tensors, folder / "model.safetensors")
    return sum(2 * shape.numel() for name, shape in shapes.items() if "language_model" in name)


def fastest_torch_type(threads: int) -> str:
    import torch

    def product_seconds(name: str) -> float:
        x, weights = (torch.randn(rows, 1024).to(getattr(torch, name)) for rows in (256, 2048))
        return min(timeit.repeat(lambda: torch.nn.functional.linear(x, weights), number=1, repeat=3))

    torch.set_num_threads(threads)
    return min(["float32", "bfloat16", "float16"], key=product_seconds)


def memory_bandwidth(programs: Path, threads: int) -> float:
    """In GB/s, as `polyrope bench` measures it."""
    options = ["--only", "decode-1k", "--seconds", "0", "--threads", str(threads), "--json"]
    return json.loads(subprocess.check_output([programs / "polyrope", "bench", *options]))[0]["peak_gb_per_s"]


def time_transformers(folder: Path, prompt_ids: list[int], type_name: str, threads: int, tokens: int) -> Figures:
    import torch
    import transformers
    from PIL import Image

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=getattr(torch, type_name))
    processor = transformers.Qwen2VLImageProcessor(**IMAGE_PROCESSOR)
    image = Image.open(folder / "image.png").convert("RGB")
    ids = torch.tensor([prompt_ids])
    times: list[float] = []

    def note_time(_ids: object, scores: object) -> object:
        times.append(time.perf_counter())
        return scores

    start = time.perf_counter()
    model.generate(
        input_ids=ids,
        mm_token_type_ids=(ids == model.config.image_token_id).long(),
        **processor(image, return_tensors="pt"),
        max_new_tokens=tokens,
        do_sample=False,
        logits_processor=[note_time],
    )
    return {
        "seconds_to_first_token": times[0] - start,
        "tokens_per_second": (len(times) - 1) / (times[-1] - times[0]),
        "peak_bytes": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }


def time_polyrope(program: Path, folder: Path, precision: str, threads: int, tokens: int) -> Figures:
    question = ["--image", str(folder / "image.png"), "--prompt", "What is the cat saying?"]
    options = ["--max-tokens", str(tokens), "--precision", precision, "--threads", str(threads), "--json", "--quiet"]
    with subprocess.Popen([program, "--model", folder, *question, *options], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        figures = json.load(process.stdout)
        return figures | {"peak_bytes": 1024 * os.wait4(process.pid, 0)[2].ru_maxrss}


def in_own_process(function: Callable[..., Any], *arguments: object) -> Any:
    """Keeps torch out of this process, whose memory would count towards its children's peaks."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_row(name: str, figures: Figures) -> None:
    first, speed, peak = figures["seconds_to_first_token"], figures["tokens_per_second"], figures["peak_bytes"]
    print(f"| {name} | {first:.2f} s | {speed:.2f} | {peak / 1e9:.2f} GB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the checkpoint is kept between runs")
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--precision", default="bf16", choices=["f32", "bf16", "int8"])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tokens", type=int, default=17, help="to generate, the first included")
    parser.add_argument("--small", action="store_true", help="two layers and a small vocabulary, to try the script")
    parser.add_argument("--alone", action="store_true", help="leave transformers out")
    options = parser.parse_args()

    folder = options.folder / ("qwen3-vl-small" if options.small else "qwen3-vl-2b")
    decoder_bytes = in_own_process(write_checkpoint, folder, options.small)
    bandwidth = memory_bandwidth(options.programs, options.threads)
    print("| | First token | Tokens a second | Peak memory |\n|---|--:|--:|--:|")
    ours = time_polyrope(options.programs / "polyrope-vlm", folder, options.precision, options.threads, options.tokens)
    print_row(f"polyrope-vlm, {options.precision}", ours)
    if not options.alone:
        best = in_own_process(fastest_torch_type, options.threads)
        theirs = in_own_process(time_transformers, folder, ours["prompt_ids"], best, options.threads, options.tokens)
        print_row(f"transformers, {best}", theirs)
        print(
            f"\nFirst token: {ours['seconds_to_first_token'] / theirs['seconds_to_first_token']:.2f} of transformers' time"
        )

    step_bytes = decoder_bytes * {"f32": 2, "bf16": 1, "int8": 0.5}[options.precision] + ours["cache_bytes"]
    read = step_bytes * ours["tokens_per_second"] / 1e9
    print(f"Decode: {read:.1f} GB/s, {read / bandwidth:.0%} of the measured {bandwidth:.1f} GB/s")
    print(
        f"Peak memory: {ours['peak_bytes'] / (ours['weight_bytes'] + ours['cache_bytes']):.2f} x the weights and the cache"
    )
    print(f"{len(ours['prompt_ids'])} prompt tokens, {options.threads} threads, one cold run each, loading left out")


if __name__ == "__main__":
    main()
