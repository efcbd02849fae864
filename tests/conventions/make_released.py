"""Writes tests/data/conventions/released.json: what transformers 5.27 does with each family's config.json.

Heads are narrow, to keep the file small. Run it with that version of transformers, and torch.
"""

import copy
import importlib
import inspect
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from probe import (
    AUDIO,
    AUDIO_START,
    IMAGE,
    MERGE,
    START,
    VIDEO,
    Case,
    Segment,
    probe,
    prompt_of,
    rows_of,
    save,
)
from transformers import vision_utils

WIDTH = {"hidden_size": 96, "num_attention_heads": 4, "num_key_value_heads": 4, "max_position_embeddings": 256}
TEXT = {**WIDTH, "head_dim": 24}
ENCODER = {"hidden_size": 64, "num_heads": 4, "num_attention_heads": 4}
SHORT = {"original_max_position_embeddings": 64}
YARN = {"rope_type": "yarn", "factor": 4.0, **SHORT}
DIVISORS = {"short_factor": [1 + k / 50 for k in range(12)], "long_factor": [1 + k / 2 for k in range(12)]}
LATENT = {**WIDTH, "qk_nope_head_dim": 8, "qk_rope_head_dim": 16}
LATENT_YARN = {**LATENT, "rope_scaling": {**YARN, "mscale": 0.707, "mscale_all_dim": 0.707}}
PROMPT: list[Segment] = [["text", 2], ["image", 2, 3], ["text", 2], ["video", 5, 2, 1, 0.7, 0], ["text", 2]]
# Where each step is an image of its own, the processor puts text between them.
FRAMES: list[Segment] = [["text", 2], ["image", 3, 2], ["text", 2], *[["video", 1, 1, 3, 1, 0], ["text", 3]] * 2]


def modeling(family: str) -> Any:
    return importlib.import_module(f"transformers.models.{family}.modeling_{family}")


def loaded(config: Case) -> Any:
    return transformers.CONFIG_MAPPING[config["model_type"]].from_dict(copy.deepcopy(config))


def model_part(config: Case) -> Any:
    whole = loaded(config)
    return getattr(whole, "thinker_config", whole)


def embedding_class(module: Any, vision: bool) -> Any:
    names = [name for name in vars(module) if name.endswith("RotaryEmbedding") and ("Vision" in name) == vision]
    return getattr(module, names[0])


def apply_to_identity(family: str, settings: Any, width: int, embedding: Any) -> torch.Tensor:
    """The unit vectors are the heads of the first token. The second token only sets the length."""
    module = modeling(family)
    x = torch.eye(width)[None, :, None, :].expand(1, width, 2, width).contiguous()
    if family == "gptj":
        rotated = module.apply_rotary_pos_emb(x.transpose(1, 2)[..., : settings.rotary_dim], *embedding)
        return torch.cat([rotated[0, 0], x[0, :, 0, settings.rotary_dim :]], dim=-1)
    if family == "llama4":
        return module.apply_rotary_emb(x.transpose(1, 2), x.transpose(1, 2), embedding)[0][0, 0]
    if family == "deepseek_v2":
        return module.apply_rotary_emb(x, x, embedding)[0][0, :, 0]
    if family == "gemma4":
        return module.apply_rotary_pos_emb(x, *embedding)[0, :, 0]
    if hasattr(module, "apply_rotary_pos_emb_interleave") and getattr(settings, "rope_interleave", True):
        return module.apply_rotary_pos_emb_interleave(x, x, *embedding)[0][0, :, 0]
    if family in {"stablelm", "phi", "persimmon"}:  # their attention cuts the rotated channels off itself
        part = x[..., : embedding[0].shape[-1]]
        rotated = module.apply_rotary_pos_emb(part, part, *embedding)[0]
        return torch.cat([rotated, x[..., part.shape[-1] :]], dim=-1)[0, :, 0]
    return module.apply_rotary_pos_emb(x, x, *embedding)[0][0, :, 0]


def attention_of(family: str, settings: Any, layer: int, vision: bool = False) -> Any:
    """The family's attention module, without weights."""
    module = modeling(family)
    if family == "nemotron":  # its default config leaves this unset, and its attention needs it
        settings.num_key_value_heads = 1
    others = ("Audio", "Flash", "DiT", "Cross") + (() if vision else ("Vision",))
    names = [name for name in vars(module) if name.endswith("Attention") and not any(each in name for each in others)]
    kind = getattr(module, next(name for name in names if "Vision" in name or not vision))
    with torch.device("meta"):
        return kind(settings, layer)


def rotates(family: str, attention: Any) -> bool:
    """The conditions under which these modules' forward() rotates."""
    if family == "cohere2":
        return attention.sliding_window is not None
    if family == "exaone4":
        return attention.sliding_window is None or attention.is_sliding
    return bool(attention.use_rope) if family == "smollm3" else True


def scores(attention: Any, head_dim: int) -> Case:
    """What an attention module does to scores, where that is not the usual."""
    found = {"score_gain": round(attention.scaling * head_dim**0.5, 13), "sinks": hasattr(attention, "sinks")}
    found["indexer"] = getattr(attention, "indexer", None) is not None
    if "softcap=" in inspect.getsource(attention.forward):
        found["score_cap"] = attention.attn_logit_softcapping or 0
    usual = {"score_gain": 1, "score_cap": 0, "sinks": False, "indexer": False}
    return {key: value for key, value in found.items() if value != usual[key]}


def language(name: str, family: str, config: Case, axes: int = 1, length: int = 2, layer: int | None = None) -> Case:
    settings = model_part(config).get_text_config()
    by_type = layer is not None and "full_attention" in settings.rope_parameters
    layer_type = {"layer_type": settings.layer_types[layer]} if by_type else {}
    attention = attention_of(family, settings, layer or 0)
    sizes = settings.per_layer_config[layer] if family == "gemma4" else settings
    width = getattr(sizes, "head_dim", None) or sizes.hidden_size // sizes.num_attention_heads

    def rotate(place: list[int]) -> torch.Tensor:
        positions = torch.tensor([[[each, length - 1]] for each in place])
        rotary = embedding_class(modeling(family), vision=False)(settings)
        embedding = rotary(torch.zeros(1), positions if axes > 1 else positions[0], **layer_type)
        rotated = (
            apply_to_identity(family, settings, width, embedding) if rotates(family, attention) else torch.eye(width)
        )
        return torch.block_diag(torch.eye(getattr(settings, "qk_nope_head_dim", 0)), rotated)

    case = {"name": name, "config": config, "length": length, "layer": layer, **probe(rotate, axes)}
    if len(config) == 1:
        rope = settings.rope_parameters.get("full_attention", settings.rope_parameters)
        case["trained_length"] = rope.get("original_max_position_embeddings", settings.max_position_embeddings)
    case |= scores(attention, case["head_dim"])
    if family == "ministral3":
        rope, places = settings.rope_parameters, torch.tensor([[63, 64, 200]])
        beta, period = rope["llama_4_scaling_beta"], rope["original_max_position_embeddings"]
        gains = modeling(family).get_llama_4_attn_scale(places, beta, period)
        case["query_gains"] = rows_of(torch.stack([places.flatten(), gains.flatten()]))
    return case


def sampled(case: Case) -> Case:
    """Keeps the number of rotated pairs, but only three of them."""
    rotations = case["rotations"]
    return {**case, "rotations": rotations[:2] + rotations[-1:], "rotated_pairs": len(rotations)}


def encoder(family: str, config: Case, merge: int, listed_merge: int) -> Case:
    """A token is `merge` patches wide, and the model lists its patches in blocks of `listed_merge`."""
    module, settings = modeling(family), model_part(config).vision_config
    x = torch.eye(16)

    def rotate(place: list[int]) -> torch.Tensor:
        rotary = embedding_class(module, vision=True)(settings)
        if family == "gemma4":
            column_first = torch.tensor([[place[::-1]]])
            return module.apply_multidimensional_rope(x[None, None], *rotary(x, column_first), column_first)[0, 0]
        embedding = rotary(x, torch.tensor([place]))
        if family == "pixtral":
            return module.apply_rotary_pos_emb(x[None, :, None], x[None, :, None], *embedding, 0)[0][0, :, 0]
        return module.apply_rotary_pos_emb_vision(x[None], x[None], *embedding)[0][0]

    positions = vision_utils.get_vision_position_ids(torch.tensor([[1, merge, 2 * merge]]), listed_merge)
    placement = {"segments": [["image", 1, 2]], "positions": rows_of(positions.T)}
    if family == "gemma4":
        placement |= scores(attention_of(family, settings, 0, vision=True), 16)
    return {"name": f"{family}_encoder", "config": config, "vision": True, **probe(rotate, 2), **placement}


def llama4_encoder() -> Case:
    config = {"model_type": "llama4", "vision_config": {**ENCODER, "image_size": 28, "patch_size": 14}}
    module = modeling("llama4")
    rotations = module.Llama4VisionRotaryEmbedding(loaded(config).vision_config).freqs_ci
    x = torch.eye(16).expand(1, 5, 16, 16).contiguous()
    rotated = module.vision_apply_rotary_emb(x, x, rotations)[0][0]
    # The fastest pair of each axis rotates by the coordinate itself. The class token comes last.
    positions = rotations.angle().reshape(5, -1)[:, [4, 0]].T.round()
    table = probe(lambda place: rotated[2 * place[0] + place[1]], 2)
    placement = {"segments": [["image", 1, 1], ["text", 1]], "positions": rows_of(positions)}
    return {"name": "llama4_encoder", "config": config, "vision": True, **table, **placement}


def dinov3() -> Case:
    config = {"model_type": "dinov3_vit", "hidden_size": 64, "num_attention_heads": 4, "patch_size": 16}
    module, side = modeling("dinov3_vit"), 8
    rotary = module.DINOv3ViTRotaryEmbedding(loaded(config)).eval()
    x = torch.eye(16)[None, :, None, :].expand(1, 16, side * side, 16)
    rotated = module.apply_rotary_pos_emb(x, x, *rotary(torch.zeros(1, 3, 16 * side, 16 * side)))[0][0]
    table = probe(lambda place: rotated[:, side * place[0] + place[1]], 2, step=2 / side)
    centres = module.get_patches_center_coordinates(2, 3, dtype=torch.float32, device=torch.device("cpu"))
    return {"name": "dinov3", "config": config, **table, "segments": [["image", 2, 3]], "positions": rows_of(centres.T)}


def without_weights(family: str, config: Case) -> Any:
    """Enough of a model for its get_rope_index()."""
    classes = [each for each in vars(modeling(family)).values() if "get_rope_index" in getattr(each, "__dict__", {})]
    model = classes[0].__new__(classes[0])
    torch.nn.Module.__init__(model)
    model.config, model.spatial_merge_size = model_part(config), MERGE
    ids = {"image": IMAGE, "video": VIDEO, "audio": AUDIO, "vision_start": START, "audio_start": AUDIO_START}
    for kind, token in ids.items():
        setattr(model.config, f"{kind}_token_id", token)
    return model


def placement(family: str, config: Case, segments: list[Segment]) -> Case:
    model = without_weights(family, config)
    prompt = prompt_of(segments, frames_per_step=2 if family.startswith("ernie") else 1)
    seconds = torch.tensor([segment[4] for segment in segments if segment[0] == "video"])
    types = prompt["input_ids"].where(prompt["input_ids"] <= VIDEO, 0)
    extras = {"mm_token_type_ids": types, "second_per_grid_ts": seconds, "second_per_grids": seconds}
    wanted = inspect.signature(model.get_rope_index).parameters
    positions, _ = model.get_rope_index(**prompt, **{key: extras[key] for key in extras if key in wanted})
    return {"segments": segments, "positions": rows_of(positions)}


def audio(family: str, config: Case, seconds: float, audio_frames: int) -> Case:
    """A video with its audio, from the first token after the start markers to the first end marker."""
    model = without_weights(family, config)
    if family == "qwen2_5_omni":
        tokens, start = ((audio_frames - 1) // 2 - 1) // 2 + 1, 1  # its two start markers share a position
    else:
        window = model.config.audio_config.n_window
        tokens, start = int(modeling(family)._get_feat_extract_output_lengths(torch.tensor(audio_frames), window)), 2
    ids = torch.tensor([[START, AUDIO_START] + [VIDEO] * 8 + [AUDIO] * tokens + [0, 0]])
    positions, _ = model.get_rope_index(
        input_ids=ids,
        video_grid_thw=torch.tensor([[4, MERGE, 2 * MERGE]]),
        attention_mask=torch.ones_like(ids),
        use_audio_in_video=True,
        audio_seqlens=torch.tensor([audio_frames]),
        second_per_grids=torch.tensor([seconds]),
    )
    segments = [["video", 4, 1, 2, seconds, tokens], ["text", 1]]
    name = f"{family}_with_{tokens}_tokens_of_audio"
    return {"name": name, "config": config, "segments": segments, "positions": rows_of(positions[..., 2:-1] - start)}


def scalings() -> Iterator[Case]:
    options = {"truncate": False, "beta_fast": 8, "beta_slow": 2, "mscale": 1.0, "mscale_all_dim": 0.5}
    blocks: dict[str, Case] = {
        "linear": {"type": "linear", "factor": 4.0},
        "dynamic": {"rope_type": "dynamic", "factor": 3.0},
        "yarn": YARN,
        "yarn_options": {**YARN, **options},
        "yarn_own_gain": {**YARN, "factor": 2.0, "attention_factor": 1.25},
        "llama3": {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, **SHORT},
        "longrope": {"rope_type": "longrope", "factor": 4.0, **DIVISORS, **SHORT},
        "proportional": {"rope_type": "proportional", "factor": 2.0, "partial_rotary_factor": 0.5},
    }
    for name, block in blocks.items():
        yield language(name, "llama", {"model_type": "llama", **TEXT, "rope_scaling": block}, length=700)


def one_axis_families() -> Iterator[Case]:
    for family in ["llama", "mistral", "ministral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "gemma2"]:
        yield language(family, family, {"model_type": family, **TEXT})
    yield language("gemma", "gemma", {"model_type": "gemma", **TEXT})
    uncapped = {"attn_logit_softcapping": None, "query_pre_attn_scalar": 36}
    yield language("gemma2_uncapped", "gemma2", {"model_type": "gemma2", **TEXT, **uncapped})
    yield language("smolvlm", "llama", {"model_type": "smolvlm", "text_config": {**TEXT, "rope_theta": 1e5}})
    yield language(
        "gpt_neox", "gpt_neox", {"model_type": "gpt_neox", **WIDTH, "rotary_pct": 0.5, "rotary_emb_base": 500}
    )
    yield language("gptj", "gptj", {"model_type": "gptj", "n_embd": 96, "n_head": 4, "rotary_dim": 8})
    phi3 = {"model_type": "phi3", **WIDTH, **SHORT, "rope_scaling": {"type": "longrope", **DIVISORS}}
    yield language("phi3_short", "phi3", phi3, length=64)
    yield language("phi3_long", "phi3", phi3, length=65)
    yield language("phi3_partial", "phi3", {"model_type": "phi3", **WIDTH, "partial_rotary_factor": 0.75})
    yield language("deepseek_v2", "deepseek_v2", {"model_type": "deepseek_v2", **LATENT_YARN})
    yield language("deepseek_v3", "deepseek_v3", {"model_type": "deepseek_v3", **LATENT_YARN})
    yield language("deepseek_halves", "deepseek_v3", {"model_type": "deepseek_v3", **LATENT, "rope_interleave": False})
    yield language(
        "kimi", "deepseek_v3", {"model_type": "kimi_k25", "text_config": {"model_type": "kimi_k2", **LATENT}}
    )
    yield language("llama4", "llama4", {"model_type": "llama4", "text_config": TEXT})
    rope = {**YARN, "rope_theta": 1e6, "mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": 0.1}
    ministral = {"model_type": "ministral3", **TEXT, "rope_parameters": rope}
    yield language("ministral3", "ministral3", {"model_type": "mistral3", "text_config": ministral})
    gemma3 = {
        **TEXT,
        "rope_local_base_freq": 2e4,
        "rope_theta": 2e6,
        "query_pre_attn_scalar": 18,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
    }
    gemma4 = {**TEXT, "global_head_dim": 48, "num_hidden_layers": 8}
    for family, text, layers in [("gemma3", gemma3, [4, 5]), ("gemma4", gemma4, [6, 7])]:
        for layer in layers:
            yield language(f"{family}_layer_{layer}", family, {"model_type": family, "text_config": text}, layer=layer)


def plain_families() -> Iterator[Case]:
    """Most give only the model_type, and so check the family's defaults."""
    families = """gpt_oss olmo olmo2 olmoe flex_olmo granite granitemoe granitemoeshared cohere stablelm phi phimoe persimmon
        nemotron glm glm4 starcoder2 falcon ernie4_5 ernie4_5_moe minimax_m2 seed_oss apertus arcee helium bitnet lfm2 dots1
        deepseek_v32 glm_moe_dsa glm4_moe_lite"""
    for family in families.split():
        yield sampled(language(family, family, {"model_type": family}))
    for family, layers in [
        ("olmo3", [2, 3]),
        ("smollm3", [2, 3]),
        ("cohere2", [2, 3]),
        ("exaone4", [2, 3]),
        ("qwen3_next", [3]),
    ]:
        for layer in layers:
            yield sampled(language(f"{family}_layer_{layer}", family, {"model_type": family}, layer=layer))
    longrope = {"type": "longrope", **DIVISORS, **SHORT, "short_mscale": 1.2, "long_mscale": 1.2}
    alpha = {"rope_scaling": {"type": "dynamic", "alpha": 1000.0, "factor": 1.0}}
    variants: list[tuple[str, Case, int | None]] = [
        ("olmo3", {"rope_scaling": YARN}, 2),
        ("olmo3", {"rope_scaling": YARN}, 3),
        ("smollm3", {"num_hidden_layers": 2, "no_rope_layers": [0, 1]}, 0),
        ("exaone4", {"num_hidden_layers": 1, "sliding_window": None, "layer_types": ["full_attention"]}, 0),
        ("granite", {"attention_multiplier": 0.0078125}, None),
        ("granitemoehybrid", {"position_embedding_type": "rope", "mamba_n_heads": 4}, None),
        ("glm4_moe", {}, None),
        ("phimoe", {"rope_scaling": longrope}, None),
        ("minimax_m2", {"rotary_dim": 12}, None),
        ("hunyuan_v1_dense", alpha, None),
        ("hunyuan_v1_moe", alpha, None),
    ]
    for family, keys, layer in variants:
        yield language(f"{family}_variant", family, {"model_type": family, **TEXT, **keys}, layer=layer)


def wrappers() -> Iterator[Case]:
    """Each leaves its decoder's model_type to the default."""
    families = """llava llava_next llava_next_video video_llava vipllava perception_lm deepseek_vl janus voxtral llava_onevision
        internvl got_ocr2 ovis2 fast_vlm video_llama_3 qwen2_audio llava_onevision1_5 lighton_ocr qianfan_ocr idefics2
        aya_vision cohere2_vision paligemma granite_speech lfm2_vl mllama"""
    for family in families.split():
        config: Case = {"model_type": family, "text_config": {**TEXT, "rope_theta": 3e4}}
        if family == "llava_onevision1_5":
            config["vision_config"] = {"out_hidden_size": TEXT["hidden_size"]}
        decoder = loaded(config).get_text_config().model_type.removesuffix("_text_model")
        yield sampled(language(family, decoder, config, layer=0))


def multi_axis_families() -> Iterator[Case]:
    families: dict[str, tuple[Case, list[Segment]]] = {
        "qwen2_vl": ({"mrope_section": [2, 4, 6]}, PROMPT),
        "qwen2_5_vl": ({"mrope_section": [2, 4, 6]}, PROMPT),
        "qwen3_vl": ({"mrope_section": [6, 4, 2]}, FRAMES),
        "qwen3_vl_moe": ({"mrope_section": [2, 5, 5]}, FRAMES),
        "qwen3_5": ({"mrope_section": [1, 1, 1]}, FRAMES),
        "qwen3_5_moe": ({"mrope_section": [3, 2, 1], "partial_rotary_factor": 0.5}, FRAMES),
        "qwen2_5_omni": ({"mrope_section": [2, 4, 6]}, PROMPT),
        "qwen3_omni_moe": ({"mrope_section": [6, 3, 3]}, PROMPT),
        "glm4v": ({"mrope_section": [1, 2, 3], "partial_rotary_factor": 0.5}, FRAMES),
        "glm4v_moe": ({"mrope_section": [1, 2, 3]}, FRAMES),
        "glm_ocr": ({"mrope_section": [2, 4, 6]}, FRAMES),
        "ernie4_5_vl_moe": ({"mrope_section": [5, 5, 2]}, PROMPT),
        "paddleocr_vl": ({"mrope_section": [2, 4, 6]}, PROMPT[:3]),
    }
    for family, (rope, segments) in families.items():
        vision = {"embed_dim": 64, "num_heads": 4} if family == "qwen2_vl" else {**ENCODER, "tokens_per_second": 2}
        text = {**TEXT, "rope_parameters": {"rope_type": "default", **rope}}
        parts = {"text_config": text, "vision_config": vision}
        omni = {"thinker_config": {**parts, "position_id_per_seconds": 3}}
        config = {"model_type": family, **(omni if "omni" in family else parts)}
        yield {**language(family, family, config, axes=3), **placement(family, config, segments)}
        yield encoder(family, config, MERGE, 1 if family == "paddleocr_vl" else MERGE)
        if "omni" in family:
            yield audio(family, config, 1.5, 28)
            yield audio(family, config, 0.5, 100)


def other_encoders() -> Iterator[Case]:
    yield encoder("pixtral", {"model_type": "mistral3", "vision_config": {"model_type": "pixtral", **ENCODER}}, 2, 1)
    yield encoder("kimi_k25", {"model_type": "kimi_k25", "vision_config": ENCODER}, 2, 1)
    yield encoder("gemma4", {"model_type": "gemma4", "vision_config": {**ENCODER, "head_dim": 16}}, 3, 1)
    yield llama4_encoder()
    yield dinov3()


if __name__ == "__main__":
    cases = [
        *scalings(),
        *one_axis_families(),
        *multi_axis_families(),
        *other_encoders(),
        *plain_families(),
        *wrappers(),
    ]
    save("released.json", f"transformers {transformers.__version__}", cases)
