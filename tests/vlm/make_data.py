"""Writes a tiny random checkpoint of each family, and what transformers makes of some prompts with it.

Run it from the repository's root: python -m tests.vlm.make_data
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file
from transformers.models.idefics3.image_processing_pil_idefics3 import (
    Idefics3ImageProcessorPil,
)
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import (
    Qwen2VLImageProcessorPil,
)

from tests.modalities.text.make_data import train

Json = dict[str, Any]

DATA = Path(__file__).parents[1] / "data" / "vlm"
SPECIAL_TOKENS = (
    "<|begin_of_text|> <|start_header_id|> <|end_header_id|> <|eot_id|> <|im_start|> <|im_end|> <|vision_start|> "
    "<|vision_end|> <|image_pad|> <|video_pad|> <fake_token_around_image> <global-img> <image> <end_of_utterance> "
    "<row_1_col_1> <row_1_col_2> <row_2_col_1> <row_2_col_2>"
)
TOKENIZER = train("qwen", SPECIAL_TOKENS.split())
# The OCR models' markers take the place of Qwen's, so that the ids stay.
MARKERS = {
    "paddleocr_vl": ["<|IMAGE_START|>", "<|IMAGE_END|>", "<|IMAGE_PLACEHOLDER|>"],
    "glm_ocr": ["<|begin_of_image|>", "<|end_of_image|>", "<|image|>"],
}
IMAGE_PROCESSORS = {
    "paddleocr_vl": transformers.PaddleOCRVLImageProcessorPil,
    "glm_ocr": transformers.Glm46VImageProcessorPil,
}
QWEN_MARKERS = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>"]
QUESTION = "What is the cat saying?"
NEW_TOKENS = 5

TEXT = {
    "vocab_size": 408,  # padded past the tokenizer's
    "hidden_size": 32,
    "intermediate_size": 44,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rope_theta": 100.0,
    "bos_token_id": None,
    "eos_token_id": None,
    "pad_token_id": None,
}
MROPE_TEXT = TEXT | {
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "rope_scaling": {"rope_type": "default", "mrope_section": [4, 2, 2]},
}
ENCODER = {"depth": 3, "num_heads": 2, "patch_size": 4, "spatial_merge_size": 2, "temporal_patch_size": 2}
SIZED_ENCODER = ENCODER | {"hidden_size": 16, "intermediate_size": 22, "out_hidden_size": 32}
QWEN_IDS = {
    "image_token_id": TOKENIZER.token_to_id("<|image_pad|>"),
    "video_token_id": TOKENIZER.token_to_id("<|video_pad|>"),
    "vision_start_token_id": TOKENIZER.token_to_id("<|vision_start|>"),
    "vision_end_token_id": TOKENIZER.token_to_id("<|vision_end|>"),
}
CONFIGS: dict[str, Json] = {
    "llama": TEXT | {"attention_bias": True, "mlp_bias": True},
    "qwen2": TEXT | {"tie_word_embeddings": True},
    "qwen3": TEXT | {"head_dim": 12},
    "qwen2_vl": MROPE_TEXT
    | QWEN_IDS
    | {"vision_config": ENCODER | {"embed_dim": 16, "hidden_size": 32, "mlp_ratio": 2}},
    "qwen2_5_vl": QWEN_IDS
    | {
        "text_config": MROPE_TEXT,
        "vision_config": SIZED_ENCODER | {"window_size": 16, "fullatt_block_indexes": [1], "tokens_per_second": 2},
    },
    "qwen3_vl": QWEN_IDS
    | {
        "text_config": MROPE_TEXT | {"head_dim": 16},
        "vision_config": SIZED_ENCODER | {"num_position_embeddings": 25, "deepstack_visual_indexes": [0, 1]},
        "tie_word_embeddings": True,
    },
    "idefics3": {
        "text_config": TEXT | {"model_type": "llama"},
        "vision_config": {
            "hidden_size": 16,
            "intermediate_size": 22,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "patch_size": 4,
            "image_size": 24,
        },
        "scale_factor": 3,
        "image_token_id": TOKENIZER.token_to_id("<image>"),
        "pad_token_id": None,
    },
    "qwen3_5": QWEN_IDS
    | {
        "text_config": MROPE_TEXT
        | {
            "head_dim": 24,
            "rope_scaling": {"rope_type": "default", "mrope_section": [2, 2, 2], "partial_rotary_factor": 0.5},
            "layer_types": ["linear_attention", "full_attention", "linear_attention"],
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 4,
            "linear_key_head_dim": 6,
            "linear_value_head_dim": 10,
        },
        "vision_config": SIZED_ENCODER | {"num_position_embeddings": 25},
        "tie_word_embeddings": True,
    },
    "paddleocr_vl": MROPE_TEXT
    | QWEN_IDS
    | {
        "head_dim": 16,
        "tie_word_embeddings": False,
        "vision_config": {
            "hidden_size": 16,
            "intermediate_size": 22,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "patch_size": 4,
            "image_size": 22,
            "temporal_patch_size": 2,  # as in the released file, and unused
        },
    },
    "glm_ocr": {
        "text_config": MROPE_TEXT | {"head_dim": 16},
        "vision_config": SIZED_ENCODER,
        "image_token_id": QWEN_IDS["image_token_id"],
    },
}
COLOURS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.25, 0.3]}
QWEN_IMAGES = COLOURS | {"patch_size": 4, "merge_size": 2, "size": {"shortest_edge": 64, "longest_edge": 4000}}
TILED_IMAGES = COLOURS | {"size": {"longest_edge": 48}, "max_image_size": {"longest_edge": 24}}
LLAMA_TEMPLATE = (
    "<|begin_of_text|>{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{{ m.content | trim }}<|eot_id|>{% endfor %}{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}"
)
OCR_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% for part in m.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}<|im_end|>\n{% endfor %}{{ '<|im_start|>assistant\\n' }}"
)


def with_markers_of(family: str, text: str) -> str:
    for qwens, own in zip(QWEN_MARKERS, MARKERS[family], strict=True):
        text = text.replace(qwens, own)
    return text


def image_settings(family: str) -> Json:
    if family == "idefics3":
        return TILED_IMAGES
    return QWEN_IMAGES | ({"temporal_patch_size": 1} if family == "paddleocr_vl" else {})


def write_json(file: Path, value: object) -> None:
    file.write_text(json.dumps(value) + "\n", encoding="utf-8")


def write_noise(name: str, width: int, height: int) -> Image.Image:
    seed = list(name.encode())
    image = Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8))
    (DATA / name).parent.mkdir(exist_ok=True)
    image.save(DATA / name)
    return image


def write_checkpoint(family: str) -> Any:
    """Returns the model, in f32. Llama's is sharded and in f16; Qwen2-VL's and PaddleOCR-VL's have the older tensor names."""
    folder = DATA / family
    folder.mkdir(exist_ok=True)
    write_json(folder / "config.json", {"model_type": family} | CONFIGS[family])
    config = transformers.AutoConfig.from_pretrained(folder)
    # A flat config gives this key to the language model alone.
    config.tie_word_embeddings = CONFIGS[family].get("tie_word_embeddings", False)
    sees = "vision_config" in CONFIGS[family]
    model = (transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM).from_config(
        config
    )

    torch.manual_seed(0)
    tensors = {}
    for name, tensor in model.named_parameters():
        values = torch.randn_like(tensor) * (tensor[0].numel() ** -0.5 if tensor.dim() > 1 else 0.2)
        values += tensor.dim() == 1 and name.endswith("weight")
        if name.endswith("A_log"):
            values -= 2  # so that the state lasts for many tokens
        if family in ["qwen2_vl", "paddleocr_vl"]:
            name = name.replace("model.visual.", "visual.").replace("language_model.", "")
            name = name.replace("model.projector.", "mlp_AR.")
        tensors[name] = values.to(torch.float16 if family == "llama" else torch.bfloat16)
        tensor.data.copy_(tensors[name])

    shard_of = {
        name: f"part-{i % 2 + 1}.safetensors" if family == "llama" else "model.safetensors"
        for i, name in enumerate(tensors)
    }
    for shard in set(shard_of.values()):
        save_file({name: tensors[name] for name in tensors if shard_of[name] == shard}, folder / shard)
    if family == "llama":
        write_json(folder / "model.safetensors.index.json", {"weight_map": shard_of})
        write_json(folder / "tokenizer_config.json", {"chat_template": LLAMA_TEMPLATE})
    if sees:
        write_json(folder / "preprocessor_config.json", image_settings(family))
    if family in ["qwen3_vl", "qwen3_5"]:
        write_json(folder / "video_preprocessor_config.json", {"size": {"shortest_edge": 64, "longest_edge": 40000}})
    (folder / "tokenizer.json").unlink(missing_ok=True)
    if family in MARKERS:
        (folder / "tokenizer.json").write_text(with_markers_of(family, TOKENIZER.to_str()), encoding="utf-8")
        (folder / "chat_template.jinja").write_text(with_markers_of(family, OCR_TEMPLATE), encoding="utf-8")
    else:
        (folder / "tokenizer.json").symlink_to("../tokenizer.json")
    return model.eval()


def chat(family: str, media: str) -> str:
    if family == "llama":
        user, assistant = (f"<|start_header_id|>{role}<|end_header_id|>\n\n" for role in ["user", "assistant"])
        return f"<|begin_of_text|>{user}{QUESTION}<|eot_id|>{assistant}"
    if family == "idefics3":
        return f"<|im_start|>User:{media or ' '}{QUESTION}<end_of_utterance>\nAssistant:"
    system = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n" if family.startswith("qwen2") else ""
    thinking = "<think>\n\n</think>\n\n" if family == "qwen3_5" else ""
    return f"{system}<|im_start|>user\n{media}{QUESTION}<|im_end|>\n<|im_start|>assistant\n{thinking}"


def block(pad: str, patches: Any) -> str:
    return f"<|vision_start|>{pad * (int(patches) // 4)}<|vision_end|>"


def image_inputs(family: str, images: list[Image.Image]) -> tuple[str, Json]:
    if family != "idefics3":
        kind = IMAGE_PROCESSORS.get(family, Qwen2VLImageProcessorPil)
        inputs = kind(**image_settings(family))(images, return_tensors="pt")
        return "".join(block("<|image_pad|>", grid.prod()) for grid in inputs["image_grid_thw"]), dict(inputs)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(DATA / "tokenizer.json"))
    processor = transformers.Idefics3Processor(Idefics3ImageProcessorPil(**TILED_IMAGES), tokenizer, image_seq_len=4)
    inputs = processor(text="<image>" * len(images), images=images, return_tensors="pt")
    return tokenizer.decode(inputs["input_ids"][0]), {"pixel_values": inputs["pixel_values"]}


def video_inputs(family: str, frames: list[Image.Image]) -> tuple[str, Json]:
    """Four frames, half a second apart, that need no resizing."""
    processor = transformers.Qwen2VLVideoProcessor(**QWEN_IMAGES, do_resize=False, do_sample_frames=False)
    inputs = dict(processor(videos=[np.stack(frames)], return_tensors="pt"))
    patches = inputs["video_grid_thw"].prod()
    if family.startswith("qwen3"):
        return "".join(f"<{time:.1f} seconds>" + block("<|video_pad|>", patches // 2) for time in [0.25, 1.25]), inputs
    if family == "qwen2_5_vl":
        inputs["second_per_grid_ts"] = torch.tensor([1.0])
    return block("<|video_pad|>", patches), inputs


@torch.no_grad()
def answer(model: Any, text: str, inputs: Json) -> Json:
    """Greedy tokens, each from a whole forward pass."""
    prompt = TOKENIZER.encode(text).ids
    ids: list[int] = []
    logprobs = []
    for _ in range(NEW_TOKENS):
        so_far = torch.tensor([prompt + ids])
        if hasattr(model.config, "video_token_id"):
            kinds = (so_far == QWEN_IDS["image_token_id"]) + 2 * (so_far == QWEN_IDS["video_token_id"])
            inputs = inputs | {"mm_token_type_ids": kinds}
        scores = model(input_ids=so_far, use_cache=False, **inputs).logits[0, -1].log_softmax(0)
        ids.append(int(scores.argmax()))
        logprobs.append(round(float(scores.max()), 6))
    return {"prompt_ids": prompt, "ids": ids, "logprobs": logprobs}


def main() -> None:
    TOKENIZER.save(str(DATA / "tokenizer.json"), pretty=False)
    images = [write_noise("wide.png", 43, 25), write_noise("tall.png", 14, 45)]
    frames = [write_noise(f"frames/{i}.png", 32, 24) for i in range(4)]
    cases = []
    for family, config in CONFIGS.items():
        model = write_checkpoint(family)
        media: dict[str, tuple[str, Json]] = {"none": ("", {})}
        if "vision_config" in config:
            media["images"] = image_inputs(family, images)
        if family.startswith("qwen") and "vision_config" in config:
            media["video"] = video_inputs(family, frames)
        for kind, (markup, inputs) in media.items():
            cases.append({"family": family, "media": kind} | answer(model, chat(family, markup), inputs))
    write_json(
        DATA / "expected.json",
        {"made_with": f"transformers {transformers.__version__}", "question": QUESTION, "cases": cases},
    )


if __name__ == "__main__":
    main()
