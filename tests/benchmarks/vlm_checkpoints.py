"""The models that vlm.py times: their checkpoints, and OpenVINO's exports of them."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
TOKENIZER = ROOT / "tests/data/vlm/tokenizer.json"
TOKEN_IDS = {token["content"]: token["id"] for token in json.loads(TOKENIZER.read_bytes())["added_tokens"]}
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

Json = dict[str, Any]

QWEN = {
    "dtype": "bfloat16",
    "tie_word_embeddings": True,
    "eos_token_id": TOKEN_IDS["<|im_end|>"],
    "image_token_id": TOKEN_IDS["<|image_pad|>"],
    "video_token_id": TOKEN_IDS["<|video_pad|>"],
    "vision_start_token_id": TOKEN_IDS["<|vision_start|>"],
    "vision_end_token_id": TOKEN_IDS["<|vision_end|>"],
}

QWEN3_IMAGE_PROCESSOR = {
    "size": {"shortest_edge": 65536, "longest_edge": 16777216},
    "patch_size": 16,
    "merge_size": 2,
    "image_mean": [0.5] * 3,
    "image_std": [0.5] * 3,
}


def qwen3_vl_2b(small: bool) -> Json:
    return QWEN | {
        "model_type": "qwen3_vl",
        "architectures": ["Qwen3VLForConditionalGeneration"],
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
            "rope_scaling": {"rope_type": "default", "mrope_section": [24, 20, 20], "mrope_interleaved": True},
            "tie_word_embeddings": True,
        },
        "vision_config": {
            "depth": 2 if small else 24,
            "deepstack_visual_indexes": [0] if small else [5, 11, 17],
            "hidden_size": 1024,
            "intermediate_size": 4096,
            "num_heads": 16,
            "out_hidden_size": 2048,
            "num_position_embeddings": 2304,
            "patch_size": 16,
        },
    }


def qwen2_5_vl_3b(small: bool) -> Json:
    return QWEN | {
        "model_type": "qwen2_5_vl",
        "architectures": ["Qwen2_5_VLForConditionalGeneration"],
        "num_hidden_layers": 2 if small else 36,
        "vocab_size": 8192 if small else 151936,
        "hidden_size": 2048,
        "intermediate_size": 11008,
        "num_attention_heads": 16,
        "num_key_value_heads": 2,
        "max_position_embeddings": 128000,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e6,
        "rope_scaling": {"type": "mrope", "mrope_section": [16, 24, 24]},
        "vision_config": {
            "depth": 2 if small else 32,
            "fullatt_block_indexes": [1] if small else [7, 15, 23, 31],
            "window_size": 112,
            "hidden_size": 1280,
            "intermediate_size": 3420,
            "num_heads": 16,
            "out_hidden_size": 2048,
            "patch_size": 14,
            "tokens_per_second": 2,
        },
    }


RANDOM = {"qwen3-vl-2b": qwen3_vl_2b, "qwen2.5-vl-3b": qwen2_5_vl_3b}
RELEASED = {"smolvlm-256m": "HuggingFaceTB/SmolVLM-256M-Instruct"}


def write_random(config: Json, folder: Path) -> None:
    import torch
    import transformers
    from safetensors.torch import save_file

    processor = {
        "image_processor_type": "Qwen2VLImageProcessor",
        "min_pixels": 3136,
        "max_pixels": 12845056,
        "patch_size": config["vision_config"]["patch_size"],
        "temporal_patch_size": 2,
        "merge_size": 2,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    tokenizer = {"tokenizer_class": "Qwen2TokenizerFast"}
    tokenizer |= dict.fromkeys(["eos_token", "pad_token", "unk_token"], "<|im_end|>")
    for name, content in {"config": config, "preprocessor_config": processor, "tokenizer_config": tokenizer}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    shutil.copyfile(TOKENIZER, folder / "tokenizer.json")

    with torch.device("meta"):
        model = transformers.AutoModelForImageTextToText.from_config(transformers.AutoConfig.from_pretrained(folder))
    torch.manual_seed(0)
    tensors = {}
    for name, tensor in model.named_parameters():
        # Even norms and biases get values of their own, since OpenVINO stores equal tensors once.
        is_norm = tensor.ndim == 1 and name.endswith("weight")
        tensors[name] = torch.empty(tensor.shape).normal_(float(is_norm), 0.02).bfloat16()
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def download(name: str, folder: Path) -> None:
    from huggingface_hub import snapshot_download

    shutil.copytree(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"]), folder, dirs_exist_ok=True)


def export(checkpoint: Path, folder: Path) -> None:
    command = [sys.executable, "-m", "optimum.commands.optimum_cli", "export", "openvino", "--model", str(checkpoint)]
    options = ["--task", "image-text-to-text", "--weight-format", "int8"]
    # Tracing fragments glibc's heap by many GB, unless tensors are mapped apart from it.
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": str(2**20)}
    subprocess.run([*command, *options, folder], check=True, stdout=sys.stderr, env=environment)


def kept(folder: Path, write: Callable[[Path], None]) -> Path:
    """Writes the folder unless it is there. It gets its name last, so that an interrupted one is never timed."""
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}-draft")
        draft.mkdir(parents=True, exist_ok=True)
        write(draft)
        draft.rename(folder)
    return folder


def checkpoint_of(model: str, store: Path, small: bool) -> Path:
    if model in RELEASED:
        return kept(store / model, partial(download, RELEASED[model]))
    return kept(store / (f"{model}-small" if small else model), partial(write_random, RANDOM[model](small)))


def export_of(checkpoint: Path) -> Path:
    return kept(checkpoint.with_name(f"{checkpoint.name}-openvino"), partial(export, checkpoint))
