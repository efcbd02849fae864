"""Times one answer in polyrope-vlm or in a peer, from a decoded image, with loading left out."""

import base64
import http.client
import io
import json
import os
import resource
import socket
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from vlm_prompts import QUESTION, Prompt

LOOPBACK = "127.0.0.1"
COMPLETIONS = "/v1/chat/completions"
MODES = {
    "f32": ["--precision", "f32"],
    "bf16": ["--precision", "bf16"],
    "int8": ["--precision", "int8", "--attention", "int8", "--cache", "int8"],
    "int4": ["--precision", "int4", "--attention", "int8", "--cache", "int8"],
}


@dataclass(frozen=True)
class Task:
    prompt: Prompt
    new_tokens: int
    threads: int


@dataclass(frozen=True)
class Timing:
    engine: str
    prompt_tokens: int
    new_tokens: int
    seconds_to_first_token: float
    tokens_per_second: float
    peak_bytes: int
    # Only polyrope-vlm tells these: what a decode step reads, and the weights, the cache and the states.
    step_bytes: int | None = None
    held_bytes: int | None = None


def time_polyrope(program: Path, checkpoint: Path, mode: str, task: Task) -> Timing:
    question = ["--image", str(task.prompt.image), "--prompt", task.prompt.text]
    options = ["--max-tokens", str(task.new_tokens), "--threads", str(task.threads), "--json", "--quiet", *MODES[mode]]
    with subprocess.Popen([program, "--model", checkpoint, *question, *options], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{program} failed in {mode}, with status {os.waitstatus_to_exitcode(status)}")
    answer = json.loads(output)
    sequence_bytes = answer["cache_bytes"] + answer["state_bytes"]
    return Timing(
        engine=f"polyrope, {mode}",
        prompt_tokens=len(answer["prompt_ids"]),
        new_tokens=len(answer["ids"]),
        seconds_to_first_token=answer["seconds_to_first_token"],
        tokens_per_second=answer["tokens_per_second"],
        peak_bytes=1024 * usage.ru_maxrss,
        step_bytes=answer["decoder_bytes"] + sequence_bytes,
        held_bytes=answer["weight_bytes"] + sequence_bytes,
    )


def peak_bytes(who: int = resource.RUSAGE_SELF) -> int:
    return 1024 * resource.getrusage(who).ru_maxrss


def images_of(prompt: Prompt) -> tuple[Any, Any]:
    """One to warm up on, then the prompt's. Of one size, so that compiled kernels carry over but no prefix does."""
    from PIL import Image

    image = Image.open(prompt.image).convert("RGB")
    return image.rotate(180), image


def time_openvino_genai(export: Path, settings: dict[str, Any], task: Task) -> Timing:
    import numpy as np
    import openvino
    import openvino_genai

    pipeline = openvino_genai.VLMPipeline(export, "CPU", **settings)
    other, image = (openvino.Tensor(np.array(each)) for each in images_of(task.prompt))
    pipeline.generate(QUESTION, images=[other], max_new_tokens=2, ignore_eos=True)
    answer = pipeline.generate(task.prompt.text, images=[image], max_new_tokens=task.new_tokens, ignore_eos=True)
    metrics = answer.perf_metrics
    return Timing(
        engine=f"OpenVINO GenAI {version('openvino-genai')}, int8",
        prompt_tokens=metrics.get_num_input_tokens(),
        new_tokens=metrics.get_num_generated_tokens(),
        seconds_to_first_token=metrics.get_ttft().mean / 1e3,
        tokens_per_second=metrics.get_throughput().mean,
        peak_bytes=peak_bytes(),
    )


def time_generate(engine: str, model: Any, folder: Path, task: Task) -> Timing:
    """For a model with transformers' generate()."""
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(folder)

    def answer(image: Any, text: str, tokens: int) -> Timing:
        times: list[float] = []

        def note_time(_ids: object, scores: object) -> object:
            times.append(time.perf_counter())
            return scores

        start = time.perf_counter()
        messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}]
        chat = processor.apply_chat_template(messages, add_generation_prompt=True)
        inputs = processor(text=chat, images=[image], return_tensors="pt")
        model.generate(
            **inputs, min_new_tokens=tokens, max_new_tokens=tokens, do_sample=False, logits_processor=[note_time]
        )
        return Timing(
            engine=engine,
            prompt_tokens=inputs["input_ids"].numel(),
            new_tokens=len(times),
            seconds_to_first_token=times[0] - start,
            tokens_per_second=(len(times) - 1) / (times[-1] - times[0]),
            peak_bytes=peak_bytes(),
        )

    other, image = images_of(task.prompt)
    answer(other, QUESTION, 2)
    return answer(image, task.prompt.text, task.new_tokens)


def time_optimum_intel(export: Path, settings: dict[str, Any], task: Task) -> Timing:
    import torch
    from optimum.intel import OVModelForVisualCausalLM

    torch.set_num_threads(1)  # it only samples, and its idle threads would spin on OpenVINO's cores
    model = OVModelForVisualCausalLM.from_pretrained(export, ov_config=settings)
    return time_generate(f"OpenVINO {version('openvino')} through optimum-intel, int8", model, export, task)


def time_openvino(export: Path, settings: dict[str, Any], task: Task) -> Timing:
    # VLMPipeline does not run SmolVLM's family.
    in_genai = json.loads((export / "config.json").read_bytes())["model_type"] != "idefics3"
    run = time_openvino_genai if in_genai else time_optimum_intel
    return run(export, settings | {"INFERENCE_NUM_THREADS": task.threads}, task)


@contextmanager
def response_to(port: int, path: str, **body: object) -> Iterator[http.client.HTTPResponse]:
    with closing(http.client.HTTPConnection(LOOPBACK, port)) as connection:
        text = json.dumps(body) if body else None
        connection.request("POST" if body else "GET", path, text, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise ConnectionError(f"the server answered {response.read().decode()}")
        yield response


@contextmanager
def serving(command: list[str]) -> Iterator[int]:
    """Starts llama-server or polyrope-server on a free local port, and gives that once the model is loaded."""
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*command, "--host", LOOPBACK, "--port", str(port)], stdout=sys.stderr) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionError), response_to(port, "/health"):
                    break
                time.sleep(0.1)
            else:
                raise SystemExit(f"{command[0]} ended with status {server.returncode}")
            yield port
        finally:
            server.terminate()


def llama_command(server: Path, gguf: Path, threads: int) -> list[str]:
    """It takes more settings from the environment."""
    files = ["--model", str(gguf / "decoder.gguf"), "--mmproj", str(gguf / "encoder.gguf")]
    options = f"--threads {threads} --ctx-size 10240 --cache-ram 0 --ctx-checkpoints 0 --no-warmup --log-verbosity 1"
    return [str(server), *files, *options.split()]


def user_message(image: Any, text: str) -> dict[str, Any]:
    image.save(file := io.BytesIO(), "PNG")
    url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {
        "role": "user",
        "content": [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": text}],
    }


def time_llama_cpp(server: Path, gguf: Path, task: Task) -> Timing:
    """By the server's own clock, which leaves out resizing the image."""
    with serving([*llama_command(server, gguf, task.threads), "--parallel", "1"]) as port:

        def answer(image: Any, text: str, tokens: int) -> Any:
            greedy = {"max_tokens": tokens, "ignore_eos": True, "temperature": 0, "top_k": 1, "cache_prompt": False}
            with response_to(port, COMPLETIONS, messages=[user_message(image, text)], **greedy) as response:
                return json.load(response)["timings"]

        other, image = images_of(task.prompt)
        answer(other, QUESTION, 2)
        timings = answer(image, task.prompt.text, task.new_tokens)
    return Timing(
        engine="llama.cpp, Q8_0",
        prompt_tokens=timings["prompt_n"],
        new_tokens=timings["predicted_n"],
        seconds_to_first_token=timings["prompt_ms"] / 1e3,
        tokens_per_second=1e3 * (timings["predicted_n"] - 1) / timings["predicted_ms"],
        peak_bytes=peak_bytes(resource.RUSAGE_CHILDREN),
    )


def time_transformers(checkpoint: Path, task: Task) -> Timing:
    """In the type that multiplies fastest on this CPU."""
    import torch
    import transformers

    def product_seconds(name: str) -> float:
        x, weights = (torch.randn(rows, 1024).to(getattr(torch, name)) for rows in (256, 2048))
        return min(timeit.repeat(lambda: torch.nn.functional.linear(x, weights), number=1, repeat=3))

    torch.set_num_threads(task.threads)
    fastest = min(["float32", "bfloat16", "float16"], key=product_seconds)
    model = transformers.AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=getattr(torch, fastest))
    return time_generate(f"transformers {transformers.__version__}, {fastest}", model, checkpoint, task)
