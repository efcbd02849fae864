"""Reads rotary tables off other people's code, by rotating unit vectors, and writes them as test data."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

Case = dict[str, Any]
# ["text", tokens], ["image", rows, columns] or ["video", steps, rows, columns, seconds a step, audio tokens]
Segment = Sequence[Any]

TEXT, IMAGE, VIDEO, START, AUDIO, AUDIO_START = range(6)  # token ids; the first three are also token types
MERGE = 2


def rounded(value: float) -> float:
    return int(value) if value == int(value) else float(f"{value:.7g}")


def probe(rotate: Callable[[list[int]], torch.Tensor], axes: int, step: float = 1, head: int = 0) -> Case:
    """`rotate` rotates the rows of the identity, as a token so many steps along each axis from some start."""
    start = rotate([0] * axes).double()
    rotations = []
    for axis in range(axes):
        # Dividing by the start also undoes any reordering of the channels, which no score can see.
        rotation = rotate([int(each == axis) for each in range(axes)]).double() @ torch.linalg.inv(start)
        for first, second in (rotation.triu(1).abs() > 1e-12).nonzero().tolist():
            angle = math.atan2(rotation[first, second], rotation[first, first])
            rotations.append([head, first, second, axis, rounded(angle / step)])
    gains = start.norm(dim=1)
    return {"head_dim": len(start), "gain": rounded(float(gains[(gains - 1).abs().argmax()])), "rotations": rotations}


def rows_of(positions: torch.Tensor) -> list[list[float]]:
    """One row an axis."""
    return [[rounded(value) for value in row] for row in positions.reshape(len(positions), -1).tolist()]


def prompt_of(segments: Sequence[Segment], frames_per_step: int = 1) -> Case:
    """The arguments of a Qwen-style get_rope_index(). The last text token before an image is its marker."""
    ids: list[int] = []
    images, videos = [], []
    for kind, *sizes in segments:
        if kind == "text":
            ids += [TEXT] * sizes[0]
            continue
        if ids[-1] == TEXT:
            ids[-1] = START
        if kind == "image":
            ids += [IMAGE] * math.prod(sizes)
            images.append([1, sizes[0] * MERGE, sizes[1] * MERGE])
        else:
            ids += [VIDEO] * math.prod(sizes[:3])
            videos.append([sizes[0] * frames_per_step, sizes[1] * MERGE, sizes[2] * MERGE])
    tokens = torch.tensor([ids])
    return {
        "input_ids": tokens,
        "image_grid_thw": torch.tensor(images) if images else None,
        "video_grid_thw": torch.tensor(videos) if videos else None,
        "attention_mask": torch.ones_like(tokens),
    }


def save(name: str, source: str, cases: list[Case]) -> None:
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    file = Path(__file__).parents[1] / "data" / "conventions" / name
    file.write_text(f'{{"source":{json.dumps(source)},"cases":[\n{lines}\n]}}\n')
