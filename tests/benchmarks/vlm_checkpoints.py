"""The models that vlm.py times: their checkpoints, and the peers' conversions of them."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
TOKENIZER = ROOT / "tests/data/vlm/tokenizer.json"
OCR_TOKENS = [
    *["<|begin_of_sentence|>", "</s>", "<|IMAGE_START|>", "<|IMAGE_PLACEHOLDER|>", "<|IMAGE_END|>"],
    *["[gMASK]", "<sop>", "<|user|>", "<|assistant|>", "<|endoftext|>"],
    *["<|begin_of_image|>", "<|image|>", "<|end_of_image|>", "<|begin_of_video|>", "<|video|>", "<|end_of_video|>"],
]
TOKEN_IDS = {token["content"]: token["id"] for token in json.loads(TOKENIZER.read_bytes())["added_tokens"]}
TOKEN_IDS |= {token: number for number, token in enumerate(OCR_TOKENS, max(TOKEN_IDS.values()) + 1)}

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


def qwen3_5_0_8b(small: bool) -> Json:
    linear, full = "linear_attention", "full_attention"
    layers = [linear, full] if small else 6 * [linear, linear, linear, full]
    return QWEN | {
        "model_type": "qwen3_5",
        "architectures": ["Qwen3_5ForConditionalGeneration"],
        "text_config": {
            "num_hidden_layers": len(layers),
            "layer_types": layers,
            "full_attention_interval": layers.index(full) + 1,
            "vocab_size": 8192 if small else 248320,
            "hidden_size": 1024,
            "intermediate_size": 3584,
            "num_attention_heads": 8,
            "num_key_value_heads": 2,
            "head_dim": 256,
            "linear_num_key_heads": 16,
            "linear_num_value_heads": 16,
            "linear_key_head_dim": 128,
            "linear_value_head_dim": 128,
            "linear_conv_kernel_dim": 4,
            "max_position_embeddings": 262144,
            "rms_norm_eps": 1e-6,
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": 1e7,
                "partial_rotary_factor": 0.25,
                "mrope_section": [11, 11, 10],
                "mrope_interleaved": True,
            },
            "tie_word_embeddings": True,
        },
        "vision_config": {
            "depth": 2 if small else 12,
            "deepstack_visual_indexes": [],
            "hidden_size": 768,
            "intermediate_size": 3072,
            "num_heads": 12,
            "out_hidden_size": 1024,
            "num_position_embeddings": 2304,
            "patch_size": 16,
            "spatial_merge_size": 2,
        },
    }


def paddleocr_vl(small: bool) -> Json:
    return {
        "model_type": "paddleocr_vl",
        "architectures": ["PaddleOCRVLForConditionalGeneration"],
        "dtype": "bfloat16",
        "tie_word_embeddings": False,
        "eos_token_id": TOKEN_IDS["</s>"],
        "image_token_id": TOKEN_IDS["<|IMAGE_PLACEHOLDER|>"],
        "vision_start_token_id": TOKEN_IDS["<|IMAGE_START|>"],
        "vision_end_token_id": TOKEN_IDS["<|IMAGE_END|>"],
        "num_hidden_layers": 2 if small else 18,
        "vocab_size": 8192 if small else 103424,
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_attention_heads": 16,
        "num_key_value_heads": 2,
        "head_dim": 128,
        "max_position_embeddings": 131072,
        "rms_norm_eps": 1e-5,
        "rope_theta": 5e5,
        "rope_scaling": {"rope_type": "default", "type": "default", "mrope_section": [16, 24, 24]},
        "vision_config": {
            "architectures": ["PaddleOCRVisionModel"],
            "num_hidden_layers": 2 if small else 27,
            "hidden_size": 1152,
            "intermediate_size": 4304,
            "num_attention_heads": 16,
            "image_size": 384,
            "patch_size": 14,
            "spatial_merge_size": 2,
        },
    }


def glm_ocr(small: bool) -> Json:
    return {
        "model_type": "glm_ocr",
        "architectures": ["GlmOcrForConditionalGeneration"],
        "image_token_id": TOKEN_IDS["<|image|>"],
        "image_start_token_id": TOKEN_IDS["<|begin_of_image|>"],
        "image_end_token_id": TOKEN_IDS["<|end_of_image|>"],
        "text_config": {
            "dtype": "bfloat16",
            "eos_token_id": [TOKEN_IDS["<|endoftext|>"], TOKEN_IDS["<|user|>"]],
            "num_hidden_layers": 2 if small else 16,
            "vocab_size": 8192 if small else 59392,
            "hidden_size": 1536,
            "intermediate_size": 4608,
            "num_attention_heads": 16,
            "num_key_value_heads": 8,
            "head_dim": 128,
            "max_position_embeddings": 131072,
            "rms_norm_eps": 1e-5,
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": 1e4,
                "partial_rotary_factor": 1.0,
                "mrope_section": [16, 24, 24],
            },
            "tie_word_embeddings": False,
        },
        "vision_config": {
            "depth": 2 if small else 24,
            "hidden_size": 1024,
            "intermediate_size": 4096,
            "hidden_act": "silu",
            "num_heads": 16,
            "attention_bias": True,
            "out_hidden_size": 1536,
            "rms_norm_eps": 1e-5,
            "image_size": 336,
            "patch_size": 14,
            "spatial_merge_size": 2,
        },
    }


def chat_template(turn: str, reply: str, start: str = "", **media: str) -> str:
    """`turn` has CONTENT where a message's parts go, and `media` has the markup for each type of part."""
    parts = "".join(f"{{% elif part.type == '{kind}' %}}{markup}" for kind, markup in media.items())
    content = (
        "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
        f"{{% if part.type == 'text' %}}{{{{ part.text }}}}{parts}{{% endif %}}{{% endfor %}}{{% endif %}}"
    )
    return (
        f"{start}{{% for message in messages %}}{turn.replace('CONTENT', content)}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{reply}{{% endif %}}"
    )


def chat_ml(reply: str = "") -> str:
    return chat_template(
        "<|im_start|>{{ message.role }}\nCONTENT<|im_end|>\n",
        f"<|im_start|>assistant\n{reply}",
        image="<|vision_start|><|image_pad|><|vision_end|>",
        video="<|vision_start|><|video_pad|><|vision_end|>",
    )


def tokenizer_config(end: str, tokenizer_class: str = "PreTrainedTokenizerFast") -> Json:
    return {"tokenizer_class": tokenizer_class} | dict.fromkeys(["eos_token", "pad_token", "unk_token"], end)


def qwen_settings(**processor: object) -> dict[str, Json]:
    defaults = {"image_processor_type": "Qwen2VLImageProcessor", "temporal_patch_size": 2}
    return {
        "preprocessor_config": QWEN3_IMAGE_PROCESSOR | defaults | processor,
        "tokenizer_config": tokenizer_config("<|im_end|>", "Qwen2TokenizerFast"),
    }


QWEN3_SETTINGS = qwen_settings() | {
    "video_preprocessor_config": QWEN3_IMAGE_PROCESSOR
    | {
        "video_processor_type": "Qwen3VLVideoProcessor",
        "size": {"shortest_edge": 4096, "longest_edge": 25165824},
        "temporal_patch_size": 2,
    }
}

PADDLEOCR_VL_SETTINGS: dict[str, Json] = {
    "preprocessor_config": {
        "image_processor_type": "PaddleOCRVLImageProcessor",
        "min_pixels": 112896,
        "max_pixels": 1003520,
        "patch_size": 14,
        "temporal_patch_size": 1,
        "merge_size": 2,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    },
    "tokenizer_config": tokenizer_config("</s>") | {"image_token": "<|IMAGE_PLACEHOLDER|>"},
}

GLM_OCR_SETTINGS: dict[str, Json] = {
    "preprocessor_config": {
        "image_processor_type": "Glm46VImageProcessor",
        "processor_class": "Glm46VProcessor",
        "size": {"shortest_edge": 12544, "longest_edge": 9633792},
        "patch_size": 14,
        "temporal_patch_size": 2,
        "merge_size": 2,
        "image_mean": [0.48145466, 0.4578275, 0.40821073],
        "image_std": [0.26862954, 0.26130258, 0.27577711],
    },
    "tokenizer_config": tokenizer_config("<|endoftext|>"),
}


@dataclass(frozen=True)
class Shape:
    config: Callable[[bool], Json]
    settings: dict[str, Json]  # the other JSON files, by stem
    chat_template: str
    released_prefixes: dict[str, str] = field(default_factory=dict)  # of tensors' names, by transformers' prefixes


FLAT_PREFIXES = {"model.language_model.": "model.", "model.visual.": "visual."}
RANDOM = {
    "qwen3-vl-2b": Shape(qwen3_vl_2b, QWEN3_SETTINGS, chat_ml()),
    "qwen2.5-vl-3b": Shape(
        qwen2_5_vl_3b,
        qwen_settings(patch_size=14, size={"shortest_edge": 3136, "longest_edge": 12845056}),
        chat_ml(),
        FLAT_PREFIXES,
    ),
    "qwen3.5-0.8b": Shape(qwen3_5_0_8b, QWEN3_SETTINGS, chat_ml("<think>\n\n</think>\n\n")),
    "paddleocr-vl": Shape(
        paddleocr_vl,
        PADDLEOCR_VL_SETTINGS,
        chat_template(
            "User: CONTENT{{ '\\n' }}",
            "Assistant: ",
            start="<|begin_of_sentence|>",
            image="<|IMAGE_START|><|IMAGE_PLACEHOLDER|><|IMAGE_END|>",
        ),
        FLAT_PREFIXES | {"model.projector.": "mlp_AR."},
    ),
    "glm-ocr": Shape(
        glm_ocr,
        GLM_OCR_SETTINGS,
        chat_template(
            "<|{{ message.role }}|>\nCONTENT",
            "<|assistant|>\n",
            start="[gMASK]<sop>",
            image="<|begin_of_image|><|image|><|end_of_image|>",
        ),
    ),
}
RELEASED = {"smolvlm-256m": "HuggingFaceTB/SmolVLM-256M-Instruct"}


def mean_and_deviation(name: str, axes: int) -> tuple[float, float]:
    if name.endswith("dt_bias"):
        return -4, 2  # Gated DeltaNet's heads then remember from a few tokens to thousands
    if name.endswith("conv1d.weight"):
        return 0, 0.5
    # Even norms and biases get values of their own, since OpenVINO stores equal tensors once.
    is_norm = axes == 1 and name.endswith("weight")
    return float(is_norm), 0.02


def write_tokenizer(size: int, folder: Path) -> None:
    """The tests' tiny one, with a made-up word for each further id, so that every generated token shows in a stream."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(TOKENIZER))
    tokenizer.add_special_tokens(OCR_TOKENS)
    words = {f"w{number}": number for number in range(tokenizer.get_vocab_size(), size)}
    file = json.loads(tokenizer.to_str())
    file["model"]["vocab"] = tokenizer.get_vocab() | words
    (folder / "tokenizer.json").write_text(json.dumps(file))


def write_random(shape: Shape, small: bool, folder: Path) -> None:
    import torch
    import transformers
    from safetensors.torch import save_file

    config = shape.config(small)
    for name, content in ({"config": config} | shape.settings).items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "chat_template.jinja").write_text(shape.chat_template)
    write_tokenizer(config.get("text_config", config)["vocab_size"], folder)

    with torch.device("meta"):
        model = transformers.AutoModelForImageTextToText.from_config(transformers.AutoConfig.from_pretrained(folder))
    torch.manual_seed(0)
    tensors = {}
    # transformers ties PaddleOCR-VL's output matrix in a new model, whatever a flat config says.
    for name, tensor in model.named_parameters(remove_duplicate=config.get("tie_word_embeddings", False)):
        released = re.sub(r"^model\.\w+\.", lambda prefix: shape.released_prefixes.get(prefix[0], prefix[0]), name)
        tensors[released] = torch.empty(tensor.shape).normal_(*mean_and_deviation(name, tensor.ndim)).bfloat16()
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def download(name: str, folder: Path) -> None:
    from huggingface_hub import snapshot_download

    shutil.copytree(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"]), folder, dirs_exist_ok=True)


def export(python: Path, checkpoint: Path, folder: Path) -> None:
    command = [str(python), "-m", "optimum.commands.optimum_cli", "export", "openvino", "--model", str(checkpoint)]
    options = ["--task", "image-text-to-text", "--weight-format", "int8"]
    # Tracing fragments glibc's heap by many GB, unless tensors are mapped apart from it.
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": str(2**20)}
    subprocess.run([*command, *options, folder], check=True, stdout=sys.stderr, env=environment)


def convert(source: Path, checkpoint: Path, folder: Path) -> None:
    """With the converter in llama.cpp's source tree."""
    sys.path.insert(0, str(source))
    import convert_hf_to_gguf
    from conversion.base import TextModel, gguf

    # It knows a byte-level tokenizer by a hash, and wants SentencePiece's file for PaddleOCR-VL.
    TextModel.get_vocab_base_pre = lambda *_: "qwen2"
    TextModel._set_vocab_sentencepiece = TextModel._set_vocab_gpt2
    # It numbers a merger's projections only up to the encoder's depth, which is too low in a small checkpoint.
    gguf.get_tensor_name_map = lambda architecture, depth: gguf.TensorNameMap(architecture, max(depth, 3))
    for file, options in {"decoder.gguf": [], "encoder.gguf": ["--mmproj"]}.items():
        sys.argv[1:] = [str(checkpoint), "--outtype", "q8_0", "--outfile", str(folder / file), *options]
        convert_hf_to_gguf.main()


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
    return kept(store / (f"{model}-small" if small else model), partial(write_random, RANDOM[model], small))


def export_of(checkpoint: Path, python: Path) -> Path:
    return kept(checkpoint.with_name(f"{checkpoint.name}-openvino"), partial(export, python, checkpoint))


def gguf_of(checkpoint: Path, source: Path) -> Path:
    return kept(checkpoint.with_name(f"{checkpoint.name}-gguf"), partial(convert, source, checkpoint))
