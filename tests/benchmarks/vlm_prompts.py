"""The prompts that vlm.py times: an image and a text, sized for each model."""

from dataclasses import dataclass
from pathlib import Path

PHOTO = Path(__file__).parents[2] / "examples/cat.jpg"
# polyrope-vlm stops at the end of an answer, so a model with real weights needs a question with a long one.
QUESTION = "Describe the image in detail."
FILLER = "The cat sat by the window all day, and watched the rain fall on the garden. "

PROMPTS = ["region", "image", "1080p", "text"]
STRIP = (896, 224)  # 200 to 320 visual tokens


@dataclass(frozen=True)
class Sizes:
    image: tuple[int, int]  # 1,000 visual tokens
    region: tuple[int, int]  # 250 visual tokens
    text_tokens: int  # with the strip, about 8,800 tokens


PATCHES_OF_14 = Sizes((1120, 700), (700, 280), 8500)
PATCHES_OF_16 = Sizes((1280, 800), (800, 320), 8600)
SIZES = {
    "qwen3-vl-2b": PATCHES_OF_16,
    "qwen2.5-vl-3b": PATCHES_OF_14,
    "qwen3.5-0.8b": PATCHES_OF_16,
    "paddleocr-vl": PATCHES_OF_14,
    "glm-ocr": PATCHES_OF_14,
    # It scales every image to a fixed side, and comes nearest with 1,088 and 320 tokens. It was trained on 8,192.
    "smolvlm-256m": Sizes((1024, 1024), STRIP, 7650),
}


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

    shrink = 4 if small and name != "region" else 1
    sizes = SIZES[model]
    size = {"region": sizes.region, "image": sizes.image, "1080p": (1920, 1080), "text": STRIP}[name]
    width, height = (side // shrink for side in size)
    image = checkpoint.parent / f"cat-{width}x{height}.png"
    Image.open(PHOTO).resize((width, height)).save(image)
    before = filler(checkpoint, sizes.text_tokens // shrink**2) if name == "text" else ""
    return Prompt(image, before + QUESTION)
