#!/usr/bin/env python3
"""Times what surrounds attention, beside transformers and tokenizers: positions, images, text, loading, start-up.

Needs: pip install torch torchvision transformers Pillow av

A figure is the best of repeated warm calls, on every core. The files are in the system's cache.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
import huggingface_hub
import numpy as np
import tokenizers
import torch
import transformers
from PIL import Image
from transformers.models.qwen3_vl.modeling_qwen3_vl import Qwen3VLTextRotaryEmbedding
from transformers.video_utils import load_video
from vlm_checkpoints import QWEN3_IMAGE_PROCESSOR, ROOT, qwen3_vl_2b

MILLION = 1_000_000
LONG_SECONDS = 10  # a call that takes this long is not repeated
GROUPS = ["positions", "images", "videos", "video-files", "text", "loading", "start-up"]
QWEN = ["--model", "qwen3-vl"]
VIDEO_PIXELS = {"shortest_edge": 4096, "longest_edge": 25165824}  # Qwen3-VL's, for all frames together


@dataclass(frozen=True)
class Row:
    name: str
    stage: list[object]  # the arguments of time_stage
    peer: Callable[[], object] | None = None


def best_ms(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while (len(times) < 3 and sum(times) < LONG_SECONDS) or sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def shown(ms: float) -> str:
    return f"{ms:.3g}" if ms < 1000 else f"{ms:,.0f}"


def positions() -> Iterator[Row]:
    prompt = [*QWEN, "--count", MILLION]
    rotary = Qwen3VLTextRotaryEmbedding(transformers.Qwen3VLTextConfig(**qwen3_vl_2b(small=True)["text_config"]))
    coordinates = torch.arange(MILLION).expand(3, 1, MILLION)
    yield Row("Coordinates of a million tokens", ["coordinates", *prompt])
    yield Row("Their angles, for heads of 128", ["angles", *prompt], partial(rotary, torch.zeros(1), coordinates))
    yield Row("The same into memory that is reused", ["angles-again", *prompt])


def checkpoint(name: str, *files: str) -> str:
    return str(huggingface_hub.snapshot_download(name, allow_patterns=["*config.json", *files]))


def photo(width: int, height: int) -> Image.Image:
    return Image.open(ROOT / "examples/cat.jpg").resize((width, height))


def saved_photo(scratch: Path, width: int, height: int) -> tuple[Path, torch.Tensor]:
    """The file, and its pixels as the processors take them fastest: bytes, with a pixel's colours side by side."""
    photo(width, height).save(file := scratch / "photo.jpg", quality=90)
    return file, torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1)


def images(scratch: Path) -> Iterator[Row]:
    prepare = partial(transformers.Qwen2VLImageProcessor(**QWEN3_IMAGE_PROCESSOR), return_tensors="pt")
    for width, height in (100, 100), (640, 427), (1920, 1080), (4000, 3000):
        file, pixels = saved_photo(scratch, width, height)
        yield Row(f"A {width}x{height} image to patches", ["patches", *QWEN, "--file", file], partial(prepare, pixels))
    yield Row("The last, from its JPEG file", ["read", *QWEN, "--file", file], lambda: prepare(Image.open(file)))

    smol = checkpoint("HuggingFaceTB/SmolVLM-256M-Instruct")
    tile = partial(transformers.AutoImageProcessor.from_pretrained(smol), return_tensors="pt")
    file, pixels = saved_photo(scratch, 1920, 1080)
    yield Row("1920x1080 to SmolVLM's 13 tiles", ["tiles", "--model", smol, "--file", file], partial(tile, pixels))


def write_panning_video(file: Path, seconds: int, width: int, height: int, sliced: bool) -> None:
    options = {"preset": "veryfast", "thread_type": "slice" if sliced else "frame"}
    wide = np.array(photo(width + 60 * seconds, height))
    with av.open(str(file), "w") as container:
        stream = container.add_stream("h264", rate=30, width=width, height=height, options=options)
        for left in range(0, 60 * seconds, 2):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(wide[:, left : left + width], format="rgb24")))
        container.mux(stream.encode())


def write_repeated_video(file: Path, source: Path, times: int) -> None:
    """Copies the packets, which takes no encoding."""
    with av.open(str(file), "w") as container:
        for repeat in range(times):
            with av.open(str(source)) as part:
                original = part.streams.video[0]
                stream = container.streams.video[0] if repeat else container.add_stream_from_template(original)
                shift = repeat * (original.duration or 0)
                for packet in part.demux(original):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        container.mux(packet)


def frames_to_patches() -> Callable[[object], object]:
    processor = transformers.Qwen3VLVideoProcessor(size=VIDEO_PIXELS, cap_pixels_per_frame=False)
    return partial(processor, do_sample_frames=False, return_tensors="pt")


def videos(scratch: Path) -> Iterator[Row]:
    prepare = frames_to_patches()
    for count, width, height in (4, 320, 240), (64, 1920, 1080):
        file, pixels = saved_photo(scratch, width, height)
        frames = pixels.permute(1, 2, 0).repeat(count, 1, 1, 1).permute(0, 3, 1, 2)
        stage = ["patches", *QWEN, "--file", file, "--count", count]
        yield Row(f"{count} frames of {width}x{height} to patches", stage, partial(prepare, frames))


def video_files(scratch: Path) -> Iterator[Row]:
    """The ffmpeg program writes one slice a frame. PyAV writes several, and only then decodes on several cores."""
    prepare = frames_to_patches()

    def row(name: str, file: Path, count: int, **sampling: int) -> Row:
        stage = ["video", *QWEN, "--file", file, "--count", count]
        return Row(name, stage, lambda: prepare(load_video(str(file), backend="pyav", **sampling)[0]))

    for sliced, kind in (False, "one slice"), (True, "several slices"):
        write_panning_video(short := scratch / "clip.mp4", 10, 1280, 720, sliced)
        yield row(f"10 s of 1280x720 H.264 with {kind} a frame to patches, at 2 frames a second", short, 20, fps=2)
        write_repeated_video(long := scratch / "long.mp4", short, 60)
        yield row("10 minutes of it, for 64 frames", long, 64, num_frames=64)


def text(scratch: Path, model: str, source: Path) -> Iterator[Row]:
    load = partial(tokenizers.Tokenizer.from_file, f"{model}/tokenizer.json")
    yield Row("Loading the tokenizer", ["load-tokenizer", "--model", model], load)
    for characters in 100, MILLION:
        whole = source.read_text(encoding="utf-8")
        piece = (whole * (1 + characters // len(whole)))[:characters]
        (file := scratch / "text.txt").write_text(piece, encoding="utf-8")
        encode = partial(load().encode_batch_fast, [piece])  # which keeps no offsets
        yield Row(f"Tokenising {characters:,} characters", ["tokenize", "--model", model, "--file", file], encode)


def loading(model: str) -> Iterator[Row]:
    def load() -> object:
        return transformers.AutoModelForCausalLM.from_pretrained(model), transformers.AutoTokenizer.from_pretrained(
            model
        )

    yield Row("Loading the model and its tokenizer", ["load-model", "--model", model], load)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path, help="some prose to tokenise")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a language model's hub id")
    parser.add_argument("--only", nargs="*", choices=GROUPS, default=GROUPS)
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to repeat each measurement")
    options = parser.parse_args()
    subprocess.run(["cmake", "--build", options.build, "--target", "time_stage"], check=True, stdout=subprocess.DEVNULL)
    transformers.logging.disable_progress_bar()
    model = checkpoint(options.model, "tokenizer.json", "*.safetensors")

    print("| Stage | polyrope, ms | Python, ms | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        rows = {
            "positions": positions(),
            "images": images(Path(scratch)),
            "videos": videos(Path(scratch)),
            "video-files": video_files(Path(scratch)),
            "text": text(Path(scratch), model, options.text),
            "loading": loading(model),
        }
        for row in (row for group in options.only for row in rows.get(group, [])):
            command = [options.build / "tests/time_stage", *row.stage, "--seconds", options.seconds]
            ours = float(subprocess.check_output([str(word) for word in command]))
            theirs = best_ms(row.peer, options.seconds) if row.peer else None
            print(
                f"| {row.name} | {shown(ours)} |",
                f"{shown(theirs)} | {theirs / ours:.1f}x |" if theirs else "| |",
                flush=True,
            )
    if "start-up" in options.only:
        for arguments in ["describe", *QWEN], ["--version"]:
            start = partial(subprocess.check_output, [options.build / "bin/polyrope", *arguments])
            print(f"| `polyrope {' '.join(arguments)}` | {shown(best_ms(start, options.seconds))} | | |")


if __name__ == "__main__":
    main()
