"""Coordinates for the inputs of a transformers model, from its placeholders, grids and attention_mask."""

import itertools
import json
import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from polyrope._core import Convention, Error, Grid, Segment, Sequence, image, text, video

# As mm_token_type_ids numbers them. Text is 0.
_KINDS = {1: "image", 2: "video"}
_NO_GRIDS = (
    "images or videos arrived without their grids, so they cannot be placed: "
    "give apply() the whole model, call that model, and give its generate() no integer position_ids"
)


@dataclass
class _Media:
    """What is left to place of an image or a video."""

    steps: int
    rows: int
    columns: int
    seconds_per_step: float = 1


class Placer:
    """Places batches by a convention. Coordinates are in units of its text stride, so text advances by 1."""

    def __init__(self, model: Any, convention: Convention) -> None:
        self.convention = convention
        self.text_stride: float = json.loads(convention.to_json())["placement"]["text_stride"]
        if self.text_stride == 0:
            raise Error(f"the convention {convention.name} is a vision encoder's; give one for the language model")
        config = model.config
        vision = getattr(config, "vision_config", None)
        self.merge: int = getattr(vision, "spatial_merge_size", 0)
        self._tile_side = math.isqrt(getattr(model.base_model, "image_seq_len", 0))
        if vision is not None and not (self.merge or self._tile_side):
            raise Error(f"polyrope knows the image grids of Qwen-VL and SmolVLM, but not of {config.model_type}")
        self._placeholders = {kind: getattr(config, f"{name}_token_id", None) for kind, name in _KINDS.items()}
        # SmolVLM's decoder is a plain Llama, to which nothing shows where the images are.
        self._may_hide_tiles = bool(self._tile_side) or (vision is None and model is model.get_decoder())

    def require_no_tiles(self) -> None:
        """For embeddings that reach the decoder unplaced. They may hold images, unless those go where text would."""
        if not self._may_hide_tiles:
            return
        as_image, as_text = Sequence(self.convention), Sequence(self.convention)
        as_image.add(image(Grid(rows=2, columns=3)))
        as_text.add(text(6))
        if as_image.cursor != as_text.cursor or (as_image.coordinates != as_text.coordinates).any():
            raise Error(_NO_GRIDS)

    def place(self, inputs: Mapping[str, Any], positions: Tensor, cached: int, offset: Tensor) -> Tensor:
        """[axis, batch, token] coordinates for tokens at the text `positions`, [batch, token].

        A cache holds the first `cached` of them. Text that follows the cache lies `offset`, [batch, 1], from its
        position.
        """
        media, kinds = self._media(inputs, positions)
        given = sum(each.steps * each.rows * each.columns for queue in media.values() for each in queue)
        # generate() gets a whole conversation, with the grids of all its images or only of those that are new.
        if cached and given and given == kinds.count_nonzero():
            cached, offset = 0, torch.zeros_like(offset)
        coordinates = (positions + offset).repeat(len(self.convention.axes), 1, 1)
        if not given:
            return coordinates

        # A model may generate a placeholder, which has no grid and is text.
        kinds = kinds * torch.isin(kinds, torch.tensor([kind for kind in media if media[kind]]))
        slots = torch.arange(positions.shape[1])
        mask = inputs.get("attention_mask")
        seen = mask[:, -len(slots) :].cpu() != 0 if isinstance(mask, Tensor) and mask.dim() == 2 else None
        for row, row_positions in enumerate(positions):
            new = slots[cached:] if seen is None else slots[cached:][seen[row, cached:]]
            placed = self._place_row(kinds[row, new].tolist(), row_positions[new], float(offset[row]), media)
            coordinates[:, row, new] = placed.T
        if any(media.values()):
            raise Error("the inputs have more grids than their image and video tokens need")
        return coordinates

    def _place_row(self, kinds: list[int], positions: Tensor, offset: float, media: dict[int, deque[_Media]]) -> Tensor:
        sequence = Sequence(self.convention)
        coordinates = torch.empty(len(kinds), len(self.convention.axes), dtype=torch.float64)
        end = 0
        # Each of the sequences that are packed into a row starts at position 0.
        for (kind, _), run in itertools.groupby(zip(kinds, (positions == 0).cumsum(0).tolist(), strict=True)):
            first, end = end, end + len(list(run))
            offset = offset if positions[first] else 0
            if not kind:
                coordinates[first:end] = positions[first:end, None] + offset
                continue
            sequence.truncate(0)
            sequence.cursor = self.text_stride * (float(positions[first]) + offset)
            for segment in _segments(_KINDS[kind], end - first, media[kind]):
                sequence.add(segment)
            coordinates[first:end] = torch.from_numpy(sequence.coordinates) / self.text_stride
            offset = sequence.cursor / self.text_stride - float(positions[end - 1] + 1)
        return coordinates

    def _media(self, inputs: Mapping[str, Any], positions: Tensor) -> tuple[dict[int, deque[_Media]], Tensor]:
        """The images and videos that the inputs bring, by kind, and each token's kind."""
        encoded = {} if inputs.get("mm_encoder_outputs") is None else inputs["mm_encoder_outputs"]
        has_tiles = self._tile_side and (inputs.get("pixel_values") is not None or len(encoded) > 0)
        grids = {kind: inputs.get(f"{name}_grid_thw") for kind, name in _KINDS.items()}
        if not has_tiles and all(each is None for each in grids.values()):
            require_text(inputs.get("position_ids"))
            if not self._tile_side and inputs.get("inputs_embeds") is not None:
                self.require_no_tiles()
            if isinstance(encoded, Mapping) and any(each is not None for each in encoded.values()):
                raise Error(_NO_GRIDS)
            return {}, torch.zeros_like(positions)
        kinds = self._kinds(inputs)[:, -positions.shape[1] :].cpu()
        if has_tiles:
            tiles = int(kinds.count_nonzero()) // self._tile_side**2
            return {1: deque(_Media(1, self._tile_side, self._tile_side) for _ in range(tiles))}, kinds
        media = {
            kind: deque(_Media(t, h // self.merge, w // self.merge) for t, h, w in each.tolist())
            for kind, each in grids.items()
            if each is not None
        }
        if 2 in media and inputs.get("second_per_grid_ts") is not None:
            for clip, seconds in zip(media[2], inputs["second_per_grid_ts"], strict=True):
                clip.seconds_per_step = float(seconds)
        return media, kinds

    def _kinds(self, inputs: Mapping[str, Any]) -> Tensor:
        if (kinds := inputs.get("mm_token_type_ids")) is not None:
            return kinds.long()
        if (ids := inputs.get("input_ids")) is None or ids.is_floating_point() or ids.numel() == 0:
            raise Error("images and videos cannot be found in inputs_embeds: give input_ids or mm_token_type_ids")
        kinds = torch.zeros_like(ids)
        for kind, placeholder in self._placeholders.items():
            kinds[ids == placeholder] = kind
        return kinds


def require_text(position_ids: Tensor | None) -> None:
    """Qwen-VL's own position_ids end with rows for t, h and w, which differ only in images and videos."""
    if position_ids is not None and position_ids.dim() == 3 and (position_ids[-3:] != position_ids[-1]).any():
        raise Error(_NO_GRIDS)


def _segments(name: str, tokens: int, queue: deque[_Media]) -> Iterator[Segment]:
    """Takes a run of placeholders from the queue. Qwen3-VL has a run for each step of a video."""
    while tokens:
        if not queue or tokens < queue[0].rows * queue[0].columns:
            raise Error(f"a run of {name} tokens does not match the grids: each {name} must come whole, in one call")
        media = queue[0]
        grid = Grid(
            rows=media.rows, columns=media.columns, steps=min(media.steps, tokens // (media.rows * media.columns))
        )
        yield image(grid) if name == "image" else video(grid, media.seconds_per_step)
        tokens -= grid.steps * grid.rows * grid.columns
        media.steps -= grid.steps
        if not media.steps:
            queue.popleft()
