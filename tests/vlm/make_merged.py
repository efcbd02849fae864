"""Writes what transformers answers about a mosaic when patches that are alike are merged.

No row is removed here. Each patch is replaced by its group's mean, at the mean position, so the copies draw the
attention that polyrope gives to one row by a bias. Run it from the repository's root: python -m tests.vlm.make_merged
"""

from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from tests.vlm.make_data import COLOURS, DATA, answer, chat, image_inputs, write_json

PATCH = 4


def write_mosaic(name: str, columns: int, rows: int) -> Image.Image:
    """Each patch is one of three, so a cell of 2 x 2 has groups of every size."""
    dice = np.random.default_rng(0)
    palette = dice.integers(0, 256, (3, PATCH, PATCH, 3), dtype=np.uint8)
    patches = palette[dice.choice(3, (rows, columns), p=[0.6, 0.3, 0.1])]
    image = Image.fromarray(patches.transpose(0, 2, 1, 3, 4).reshape(rows * PATCH, columns * PATCH, 3))
    image.save(DATA / name)
    return image


def averaging(patches: torch.Tensor, cells: torch.Tensor) -> torch.Tensor:
    """The matrix that gives each patch the mean of those in its cell that are within 8 levels of it."""
    levels = 255 * torch.tensor(COLOURS["image_std"]).repeat_interleave(patches.shape[-1] // 3) * patches
    alike = (levels[..., None, :] - levels[..., None, :, :]).abs().amax(-1) < 8.5
    together = alike & (cells[:, None] == cells)
    return together / together.sum(-1, keepdim=True)


def merge_between(first: Any, lasts: list[Any], mean: torch.Tensor) -> None:
    """Averages the input of one module, and adds what that took away to the inputs of the others."""
    offsets = []

    def merge(_: Any, inputs: Any) -> Any:
        offsets[:] = [inputs[0] - mean @ inputs[0]]
        return mean @ inputs[0], *inputs[1:]

    first.register_forward_pre_hook(merge)
    for last in lasts:
        last.register_forward_pre_hook(lambda _, inputs: inputs[0] + offsets[0])


def merge_in(model: Any, family: str, pixels: torch.Tensor) -> torch.Tensor:
    if family == "idefics3":
        encoder = model.model.vision_model
        side = torch.arange(pixels.shape[-1] // PATCH) // 2
        patches = torch.nn.functional.unfold(pixels[0], PATCH, stride=PATCH).transpose(1, 2)
        mean = averaging(patches, (side[:, None] * len(side) + side).flatten())
        merge_between(encoder.encoder.layers[0], [encoder.post_layernorm], mean)
        return mean
    encoder = model.model.visual
    mean = averaging(pixels, torch.arange(len(pixels)) // 4)
    encoder.rotary_emb.register_forward_pre_hook(lambda _, inputs: (inputs[0], mean @ inputs[1].float()))
    if family == "qwen3_vl":  # in the others, equal patches have equal embeddings
        merge_between(encoder.blocks[0], [encoder.merger, *encoder.deepstack_merger_list], mean)
    return mean


def main() -> None:
    # The first has windows that are cut short on both sides, and the second is two tiles.
    images = {"mosaic.png": write_mosaic("mosaic.png", 10, 6), "tiles.png": write_mosaic("tiles.png", 12, 6)}
    cases = []
    for family in ["qwen2_vl", "qwen2_5_vl", "qwen3_vl", "idefics3"]:
        model = transformers.AutoModelForImageTextToText.from_pretrained(DATA / family, dtype=torch.float32)
        name = "tiles.png" if family == "idefics3" else "mosaic.png"
        markup, inputs = image_inputs(family, [images[name]])
        rows = round(float(merge_in(model, family, inputs["pixel_values"]).diagonal(0, -2, -1).sum()))
        cases.append({"family": family, "image": name, "rows": rows} | answer(model, chat(family, markup), inputs))
    write_json(DATA / "merged.json", {"made_with": f"transformers {transformers.__version__}", "cases": cases})


if __name__ == "__main__":
    main()
