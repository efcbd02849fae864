"""Writes where the last token of a prompt attends in transformers, for two tiny checkpoints, made anew.

Run it from the repository's root: python -m tests.vlm.make_attention
"""

import torch
import transformers
from PIL import Image

from tests.vlm.make_data import (
    DATA,
    QUESTION,
    QWEN_IDS,
    TOKENIZER,
    Json,
    chat,
    image_inputs,
    video_inputs,
    write_checkpoint,
    write_json,
)


@torch.no_grad()
def percentages(family: str, markup: str, inputs: Json) -> Json:
    """On each visual token, in the prompt's order: the mean of all heads, and head 1 of layer 1 alone."""
    model = write_checkpoint(family)
    model.set_attn_implementation("eager")
    ids = torch.tensor([TOKENIZER.encode(chat(family, markup)).ids])
    visual = ids == model.config.image_token_id
    if family != "idefics3":
        visual = ids == QWEN_IDS["video_token_id"]
        inputs = inputs | {"mm_token_type_ids": 2 * visual}
    layers = model(input_ids=ids, output_attentions=True, **inputs).attentions
    weights = 100 * torch.cat(layers)[:, :, -1, visual[0]].double()
    return {"mean": weights.mean((0, 1)).round(decimals=5).tolist(), "one": weights[1, 1].round(decimals=5).tolist()}


def main() -> None:
    frames = [Image.open(DATA / f"frames/{i}.png") for i in range(4)]
    write_json(
        DATA / "attention.json",
        {
            "made_with": f"transformers {transformers.__version__}",
            "question": QUESTION,
            "idefics3": percentages("idefics3", *image_inputs("idefics3", [Image.open(DATA / "wide.png")])),
            "qwen3_vl": percentages("qwen3_vl", *video_inputs("qwen3_vl", frames)),
        },
    )


if __name__ == "__main__":
    main()
