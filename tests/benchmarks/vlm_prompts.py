"""The prompts that vlm.py times: an image and a text, sized for each model."""

from dataclasses import dataclass
from pathlib import Path

PHOTO = Path(__file__).parents[2] / "examples/cat.jpg"
# polyrope-vlm stops at the end of an answer, so a model with real weights needs a question with a long one.
QUESTION = "Describe the image in detail."
FILLER = "The cat sat by the window all day, and watched the rain fall on the garden. "

PROMPTS = ["image", "1080p", "text"]
# 1,000 visual tokens. SmolVLM scales every image to a fixed side, and comes nearest with a square: 1,088.
IMAGE_SIZES = {"qwen3-vl-2b": (1280, 800), "qwen2.5-vl-3b": (1120, 700), "smolvlm-256m": (1024, 1024)}
# With the image, about 8,800 tokens, or 8,000 for SmolVLM, which was trained on 8,192.
TEXT_TOKENS = {"qwen3-vl-2b": 8600, "qwen2.5-vl-3b": 8500, "smolvlm-256m": 7650}
STRIP = (896, 224)  # 200 to 320 visual tokens


@dataclass(frozen=True)
class Prompt:
    image: Path
    text: str


def filler(checkpoint: Path, tokens: int) -> str:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    return FILLER * (100 * tokens // len(tokenizer.encode(100 * FILLER)))


def prompt_of(name: str, model: str, checkpoint: Path, small: bool) -> Prompt:
    from PIL import Image

    shrink = 4 if small else 1
    width, height = (
        side // shrink for side in {"image": IMAGE_SIZES[model], "1080p": (1920, 1080), "text": STRIP}[name]
    )
    image = checkpoint.parent / f"cat-{width}x{height}.png"
    Image.open(PHOTO).resize((width, height)).save(image)
    before = filler(checkpoint, TEXT_TOKENS[model] // shrink**2) if name == "text" else ""
    return Prompt(image, before + QUESTION)
