"""Checks that polyrope-vlm and transformers give the same 32 greedy f32 tokens with released weights.

Needs torch, transformers, torchvision, Pillow, scikit-image, av and num2words, and downloads the models that are not in
the cache. For a family whose weights are not at hand, name a folder with random weights of the released widths:

    tests/benchmarks/vlm.py FOLDER --small --models glm-ocr --prompts region --peers
    tests/vlm/compare_real.py FOLDER/glm-ocr-small
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import av
import skimage.data
import torch
import transformers
from PIL import Image
from transformers.video_utils import load_video

MODELS = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolVLM-256M-Instruct",
    "HuggingFaceTB/SmolVLM2-256M-Video-Instruct",
]
NEW_TOKENS = 32
TOLERANCE = 5e-3  # of log-probabilities; with random weights, equal tokens alone prove little

Question = tuple[list[Image.Image | Path], str]  # a path is a video


def resize_width_first() -> None:
    """Pillow 13 changes the height first for some sizes. The models were trained on the pixels of Pillow 12."""
    resize = Image.Image.resize

    def in_two_steps(image: Image.Image, size: tuple[int, int], *arguments: Any, **options: Any) -> Image.Image:
        return resize(resize(image, (size[0], image.height), *arguments, **options), size, *arguments, **options)

    Image.Image.resize = in_two_steps  # type: ignore[method-assign, assignment]


def text_questions() -> list[Question]:
    texts = [
        "Explain why the sky is blue.",
        "Write a Python function that reverses a string.\n\n  Keep it short, and explain it.",
        "What is 1234 + 5678? Show the steps.",
        "Explain what “café au lait” is, and how it's made.",
        "Tell a story about 猫 and 🐈.",
    ]
    return [([], text) for text in texts]


def image_questions() -> list[Question]:
    cat, rocket = Image.fromarray(skimage.data.chelsea()), Image.fromarray(skimage.data.rocket())
    notes, coffee = Image.fromarray(skimage.data.text()).convert("RGB"), Image.fromarray(skimage.data.coffee())
    return [
        ([cat], "Describe this picture in detail."),
        ([rocket.crop((220, 0, 420, 427))], "Describe what is happening here, in detail."),
        ([notes], "Describe this image and what is written in it."),
        ([coffee.crop((0, 90, 600, 235))], "Describe this image in detail."),
        ([cat.crop((0, 80, 451, 180)), rocket.crop((270, 0, 370, 427))], "Describe both pictures in detail."),
    ]


def video_questions(scratch: Path) -> list[Question]:
    """A pan across a photo, for 3.2 seconds."""
    cat = skimage.data.chelsea()
    with av.open(str(file := scratch / "pan.mp4"), "w") as container:
        stream = container.add_stream("h264", rate=10, width=320, height=240)
        for left in range(0, 128, 4):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cat[30:270, left : left + 320], format="rgb24")))
        container.mux(stream.encode())
    return [([file], "Describe this video in detail.")]


def fetch_with_pyav(files: list[str], **sampling: Any) -> list[Any]:
    """In the place of a video processor's fetch_videos, which needs torchcodec."""
    return list(zip(*(load_video(file, backend="pyav", **sampling) for file in files), strict=True))


def part_of(medium: Image.Image | Path) -> dict[str, Any]:
    return {"type": "video", "path": str(medium)} if isinstance(medium, Path) else {"type": "image", "image": medium}


@torch.no_grad()
def ask_transformers(model: Any, processor: Any, question: Question) -> dict[str, Any]:
    media, text = question
    parts = [*map(part_of, media), {"type": "text", "text": text}]
    inputs = processor.apply_chat_template(
        [{"role": "user", "content": parts if media else text}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    result = model.generate(
        **inputs,
        max_new_tokens=NEW_TOKENS,
        do_sample=False,
        repetition_penalty=1.0,
        output_logits=True,
        return_dict_in_generate=True,
    )
    prompt_ids = inputs["input_ids"][0].tolist()
    return {
        "prompt_ids": prompt_ids,
        "ids": result.sequences[0, len(prompt_ids) :].tolist(),
        "logprobs": [float(logits[0].log_softmax(0).max()) for logits in result.logits],
    }


def ask_polyrope(program: Path, name: str, question: Question) -> dict[str, Any]:
    media, text = question
    command = [str(program), "--model", name, "--prompt", text, "--max-tokens", str(NEW_TOKENS)]
    with tempfile.TemporaryDirectory() as folder:
        for number, medium in enumerate(media):
            if isinstance(medium, Path):
                command += ["--video", str(medium)]
            else:
                medium.save(f"{folder}/{number}.png")
                command += ["--image", f"{folder}/{number}.png"]
        return json.loads(subprocess.check_output([*command, "--precision", "f32", "--json", "--quiet"]))


def compare(program: Path, name: str, scratch: Path) -> bool:
    if hasattr(transformers.AutoConfig.from_pretrained(name), "vision_config"):
        model = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
        processor = transformers.AutoProcessor.from_pretrained(name)
        processor.image_processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
        # SmolVLM2 treats images as SmolVLM does.
        questions = [] if model.config.model_type == "smolvlm" else image_questions()
        if hasattr(processor, "video_processor") and "video" in processor.chat_template:
            processor.video_processor.fetch_videos = fetch_with_pyav
            questions += video_questions(scratch)
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        processor = transformers.AutoTokenizer.from_pretrained(name)
        questions = text_questions()

    print(f"{name}, against transformers {transformers.__version__}")
    all_equal = True
    for question in questions:
        ours, theirs = ask_polyrope(program, name, question), ask_transformers(model, processor, question)
        error = max(abs(a - b) for a, b in zip(ours["logprobs"], theirs["logprobs"], strict=False))
        equal = ours["prompt_ids"] == theirs["prompt_ids"] and ours["ids"] == theirs["ids"] and error <= TOLERANCE
        sizes = f"{len(theirs['prompt_ids'])} + {len(theirs['ids'])} tokens"
        print(
            f"  {'equal' if equal else 'DIFFERENT'}: {sizes}, log-probabilities within {error:.1e}: {ours['text']!r}",
            flush=True,
        )
        all_equal &= equal
    return all_equal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="hub ids or folders")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build/bin/polyrope-vlm")
    options = parser.parse_args()
    resize_width_first()
    with tempfile.TemporaryDirectory() as scratch:
        results = [compare(options.program, name, Path(scratch)) for name in options.models]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
