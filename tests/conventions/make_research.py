"""Writes tests/data/conventions/research.json: what each design's authors' own code does.

Usage: make_research.py FOLDER, where FOLDER holds a clone of each of REPOSITORIES. It needs torch.
"""

import ast
import math
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from probe import (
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

REPOSITORIES = [
    "Wiselnn570/VideoRoPE@7712ca3",
    "hrlics/HoPE@85b76c0",
    "johncaged/VRoPE@6a7adbc",
    "JJJYmmm/Multimodal-RoPEs@cd413b9",
    "lose4578/CircleRoPE@063fb2c",
    "OpenGVLab/V2PE@f96f189",
    "naver-ai/rope-vit@ce85c2e",
]
PROMPT: list[Segment] = [["text", 2], ["image", 3, 4], ["text", 2], ["video", 3, 2, 3, 1, 0], ["text", 2]]
FRAMES: list[Segment] = [["text", 2], ["image", 3, 4], ["text", 3], *[["video", 1, 2, 3, 1, 0], ["text", 3]] * 2]
MODEL = SimpleNamespace(
    config=SimpleNamespace(
        vision_config=SimpleNamespace(spatial_merge_size=MERGE),
        image_token_id=IMAGE,
        video_token_id=VIDEO,
        vision_start_token_id=START,
    )
)


def functions(file: str) -> Any:
    """A file's functions and methods, without its imports, which need old versions of transformers."""
    scope: dict[str, Any] = {"torch": torch, "math": math, "random": random}
    for node in ast.walk(ast.parse((Path(sys.argv[1]) / file).read_text())):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
            scope_source = f"from __future__ import annotations\n{ast.unparse(node)}"
            exec(scope_source, scope)  # noqa: S102
    return SimpleNamespace(**scope)


def angles_at(place: list[int], base: float) -> torch.Tensor:
    """[axis, batch, token, pair], on the usual ladder for heads of 128."""
    return torch.tensor(place).view(-1, 1, 1, 1) * base ** (-torch.arange(64, dtype=torch.float64) / 64)


def rotated_by_halves(angles: torch.Tensor) -> torch.Tensor:
    cos, sin = angles.flatten().cos().diag(), angles.flatten().sin().diag()
    return torch.cat([torch.cat([cos, sin], dim=1), torch.cat([-sin, cos], dim=1)])


def each_head(rotate: Callable[[int, list[int]], torch.Tensor], heads: int, axes: int) -> Case:
    tables = [probe(lambda place, head=head: rotate(head, place), axes, head=head) for head in range(heads)]  # type: ignore[misc]
    return {**tables[0], "rotations": [rotation for table in tables for rotation in table["rotations"]]}


def diagonal(name: str, apply: Any, positions: torch.Tensor) -> Case:
    def rotate(place: list[int]) -> torch.Tensor:
        angles, x = angles_at(place, 1e6).tile(2), torch.eye(128)[None, :, None]
        return apply(x, x, angles.cos(), angles.sin(), [16, 24, 24])[0][0, :, 0]

    return {"name": name, "preset": name, **probe(rotate, 3), "segments": PROMPT, "positions": rows_of(positions)}


def diagonals() -> Iterator[Case]:
    code = functions("VideoRoPE/videorope-transformer/modeling_videorope.py")
    positions, _ = code.get_t_scale_rope_index(MODEL, **prompt_of(PROMPT), scale_factor=2.0)
    yield diagonal("videorope", code.apply_m_modify_multimodal_rotary_pos_emb, positions)
    code = functions("HoPE/modeling_hope.py")
    positions, _ = code.get_dynamic_rope_index(MODEL, **prompt_of(PROMPT), scale_factors=[1.0])
    yield diagonal("hope", code.apply_hybrid_multimodal_rotary_pos_emb, positions)


def vrope() -> Case:
    sys.path.append(str(Path(sys.argv[1]) / "VRoPE"))
    code: Any = __import__("vrope")
    shapes = {"text": code.VRoPETextShape, "image": code.VRoPEImageShape, "video": code.VRoPEVideoShape}
    rope = code.VRoPE(64, 0)
    for kind, *sizes in PROMPT:
        rope.add_shape(shapes[kind](*sizes[:3]))
    by_pair = rope().T
    # The code gives each pair a position. The first four pairs hold the axes, and the rest repeat them.
    axis_of = [next(axis for axis in range(4) if torch.equal(row, by_pair[axis])) for row in by_pair]
    table = probe(lambda place: rotated_by_halves(angles_at(place, 1e4)[axis_of, 0, 0, range(64)]), 4)
    return {"name": "vrope", "preset": "vrope", **table, "segments": PROMPT, "positions": rows_of(by_pair[:4])}


def spatial_resets() -> Iterator[Case]:
    folder = "Multimodal-RoPEs/multimodal_ropes"
    options = SimpleNamespace(spatial_reset=True, temporal_stride=1, num_key_value_heads=8)
    place_tokens = functions(f"{folder}/pos_design/mrope_i.py").get_mrope_interleave_index
    positions, _ = place_tokens(MODEL, **prompt_of(FRAMES), extra_config=options)
    placement = {"segments": FRAMES, "positions": rows_of(positions)}

    interleave = functions(f"{folder}/freq_allocation/mrope_i.py").apply_transformation
    table = probe(lambda place: rotated_by_halves(interleave(None, angles_at(place, 5e6), [24, 20, 20])), 3)
    yield {"name": "mrope_interleave", "preset": "mrope-interleave", **table, **placement}

    by_head = functions(f"{folder}/freq_allocation/mhrope.py").apply_transformation
    owner = SimpleNamespace(extra_config=options)
    table = each_head(
        lambda head, place: rotated_by_halves(by_head(owner, angles_at(place, 5e6), [2, 3, 3])[0, head]), 8, 3
    )
    yield {"name": "mhrope", "preset": "mhrope", **table, **placement}


def circle(rows: int, columns: int) -> Case:
    options = SimpleNamespace(circle_rope={"move_to_origin": True, "radius": 10, "alpha": 0.5})
    t, h, w = torch.meshgrid(torch.arange(1), torch.arange(rows), torch.arange(columns), indexing="ij")
    ring = functions("CircleRoPE/code/circle_rope.py").get_circle_rope_index(w, h, t, options)
    return {
        "name": f"circle_{rows}_by_{columns}",
        "preset": "circle-rope",
        "segments": [["image", rows, columns], ["text", 1]],
        "positions": rows_of(torch.cat([ring, (ring.max() + 1).expand(3, 1)], dim=1)),
    }


def v2pe() -> Case:
    """The code is fixed at 256 tokens a tile."""
    ids = torch.tensor([[0, START] + [IMAGE] * 256 + [VIDEO, 0]])
    tokenizer = SimpleNamespace(convert_tokens_to_ids={"<img>": START, "</img>": VIDEO}.get)
    place_tokens = functions("V2PE/internvl/model/internvl_chat/modeling_internvl_chat.py").get_rope_pos_id
    prompt = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    positions = place_tokens(prompt, [1], torch.float32, "v2pe_fix", rope_pos_id_stride=64, tokenizer=tokenizer)
    segments = [["text", 2], ["image", 8, 32], ["text", 2]]
    return {"name": "v2pe", "preset": "v2pe", "segments": segments, "positions": rows_of(torch.tensor([positions]))}


def mixed() -> Case:
    code, heads = functions("rope-vit/self-attn/rope_self_attn.py"), 6
    # The preset spreads evenly the directions that the authors draw at random.
    with mock.patch("torch.rand", side_effect=[torch.tensor([(head + 0.25) / heads]) for head in range(heads)]):
        frequencies = code.init_2d_freqs(64, heads).view(2, -1)

    def rotate(head: int, place: list[int]) -> torch.Tensor:
        rotations = code.compute_mixed_cis(
            frequencies, torch.tensor([1.0 * place[1]]), torch.tensor([1.0 * place[0]]), heads
        )
        x = torch.eye(64)[None, :, None]
        return code.apply_rotary_emb(x, x, rotations[head])[0][0, :, 0]

    x, y = code.init_t_xy(3, 2)
    placement = {"segments": [["image", 2, 3]], "positions": rows_of(torch.stack([y, x]))}
    return {"name": "rope_mixed", "preset": "rope-mixed", **each_head(rotate, heads, 2), **placement}


if __name__ == "__main__":
    cases = [*diagonals(), vrope(), *spatial_resets(), circle(3, 4), circle(2, 5), circle(1, 1), v2pe(), mixed()]
    save("research.json", ", ".join(REPOSITORIES), cases)
