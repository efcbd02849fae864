"""Gives a transformers model another convention, by replacing its decoder's rotary_emb."""

import inspect
import json
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, GenerationMixin, PreTrainedModel

from polyrope._core import Convention, Error
from polyrope._placer import Placer, require_text
from polyrope.torch import Rotary

# An attribute of a cache: for each [batch, slot], how far from its position text that followed the slot would lie.
_OFFSETS = "polyrope_offsets"


def apply(model: Any, convention: Convention, *, learn: bool = False) -> Rotary:
    """Changes the language model's coordinates and frequencies in place, for forward(), generate() and training.

    Returns the model's new Rotary. With `learn`, its frequencies are among the model's parameters.
    """
    if not isinstance(convention, Convention):
        raise Error(f"apply() needs a Convention, not {convention!r}: use Convention.load()")
    # A wrapper such as PEFT's has a base_model of its own, which generate() does not call.
    model = next((each for each in model.modules() if isinstance(each, PreTrainedModel)), model)
    decoder = model.get_decoder()
    old = getattr(decoder, "rotary_emb", None)
    own = Convention.load(model.config)
    for each in (own, convention):
        if each.layers_differ:
            raise Error(f"apply() needs one rotary table for all layers, but those of {each.name} differ")
    if not isinstance(old, _RotaryEmbedding):
        _require_usual_layout(old, own, model.device)
    new = _RotaryEmbedding(Placer(model, convention), own, learn).to(model.device)
    _require_own_scores(own, convention)

    for hook in getattr(old, "hooks", []):
        hook.remove()
    decoder.rotary_emb = new
    new.hooks = [
        model.base_model.register_forward_pre_hook(new.take_inputs, with_kwargs=True),
        model.base_model.register_forward_hook(new.mark_cache, always_call=True),
    ]
    model._prepare_position_ids_for_generation = new.generation_positions
    return new.rotary


def _require_usual_layout(rotary_emb: torch.nn.Module | None, own: Convention, device: torch.device) -> None:
    """Asks the model's own module, as some families lay cos and sin out in another way."""
    if rotary_emb is None:
        raise Error(f"apply() needs a rotary_emb in the decoder, and {own.name} has none")
    found = rotary_emb(torch.zeros(1, device=device), torch.ones(1, 1, dtype=torch.long, device=device))
    expected = torch.stack(Rotary(own)(torch.ones(1, 1, len(own.axes)))).tile(2)
    found = torch.stack(found).cpu() if isinstance(found, tuple) else found
    # A bf16 model has rounded its frequencies.
    if found.shape != expected.shape or not torch.allclose(found, expected, atol=1e-2):
        raise Error(f"apply() needs a rotary_emb that works as Llama's does, and {own.name}'s does not")


def _require_own_scores(own: Convention, convention: Convention) -> None:
    """Attention stays the model's, so a convention may repeat what it does to scores, but cannot add to it."""
    own_gain, gain = (json.loads(each.to_json())["rotary"]["query_gain"] for each in (own, convention))
    for key, differs in {
        "query_gain": gain["beta"] != 0 and gain != own_gain,
        "score_gain": convention.score_gain not in (1, own.score_gain),
        "score_cap": convention.score_cap not in (0, own.score_cap),
    }.items():
        if differs:
            raise Error(f"apply() does not change attention, so it cannot follow the {key} of {convention.name}")


def _columns(own: Convention, convention: Convention) -> list[int]:
    """For each pair of the model, the convention's pair on the same channels, or -1 if it has none."""
    if convention.head_dim != own.head_dim:
        raise Error(
            f"the head_dim of {convention.name} is {convention.head_dim}, but the model's is {own.head_dim}: "
            f"give convention.with_head_dim({own.head_dim})"
        )
    table, own_pairs = convention.table(), own.table().pairs
    if table.frequencies.shape[1] != len(table.pairs):
        raise Error(f"{convention.name} has a table for each head, but transformers rotates all heads alike")
    if not set(table.pairs) <= set(own_pairs):
        raise Error(
            f"{convention.name} pairs channels that the model does not: "
            f"give it the model's rotary.pairing and rotary.width, {2 * len(own_pairs)}"
        )
    return [table.pairs.index(pair) if pair in table.pairs else -1 for pair in own_pairs]


def _cache_in(values: Any) -> Any:
    return next((each for each in values if isinstance(each, Cache)), None)


class _RotaryEmbedding(torch.nn.Module):
    """Stands in for rotary_emb. A hook on the whole model gives it the coordinates of each call.

    generate() drops the grids before it calls the model. So it gets float64 position_ids, [1 + axis, batch, token],
    which hold the text positions and then the coordinates, and which it extends by 1 for each new token.
    """

    def __init__(self, placer: Placer, own: Convention, learn: bool) -> None:
        super().__init__()
        self.placer = placer
        self.columns = _columns(own, placer.convention) * 2
        self.rotary = Rotary(placer.convention, learn=learn)
        self.hooks: list[Any] = []
        self._coordinates: Tensor | None = None
        self._offsets = torch.empty(0)

    def forward(self, x: Tensor, position_ids: Tensor) -> tuple[Tensor, Tensor]:
        coordinates = self._coordinates
        if coordinates is None:  # the decoder was called on its own
            require_text(position_ids)
            self.placer.require_no_tiles()
            text = position_ids[0] if position_ids.dim() == 3 else position_ids
            coordinates = text.expand(len(self.placer.convention.axes), -1, -1)
        cos, sin = self.rotary(self.placer.text_stride * coordinates.to(x.device, torch.float64).movedim(0, -1))
        # Column -1 does not rotate.
        cos, sin = torch.nn.functional.pad(cos, (0, 1), value=1), torch.nn.functional.pad(sin, (0, 1))
        return cos[..., self.columns].to(x.dtype), sin[..., self.columns].to(x.dtype)

    def generation_positions(self, tokens: Tensor, inputs: dict[str, Any]) -> Tensor:
        if (ids := inputs.get("input_ids")) is not None and ids.shape[1] > 0:
            tokens = ids
        positions = GenerationMixin._prepare_position_ids_for_generation(None, tokens, inputs)
        slots, offsets = _history(inputs, len(tokens))
        cached = slots - (positions.shape[1] - tokens.shape[1])
        positions = positions[:, -tokens.shape[1] :].cpu().double().expand(len(tokens), -1)
        coordinates = self.placer.place(inputs | {"input_ids": tokens}, positions, cached, offsets[:, -1:])
        return torch.cat([positions[None], coordinates]).to(tokens.device)

    def take_inputs(self, model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        inputs = dict(zip(inspect.signature(model.forward).parameters, args, strict=False)) | kwargs if args else kwargs
        tokens = inputs["inputs_embeds"] if inputs.get("input_ids") is None else inputs["input_ids"]
        slots, offsets = _history(inputs, len(tokens))
        given = inputs.get("position_ids")
        if given is not None and given.dtype == torch.float64 and given.dim() == 3:
            if len(given) != 1 + len(self.placer.convention.axes):
                raise Error(
                    f"float64 position_ids need a row for text, then one for each of {self.placer.convention.axes}"
                )
            positions, self._coordinates = given[0].cpu(), given[1:]
            inputs = inputs | {"position_ids": given[0].long()}
        else:
            positions = self._text_positions(inputs, slots, tokens.shape[1]).cpu().double().expand(len(tokens), -1)
            self._coordinates = self.placer.place(inputs, positions, 0, offsets[:, -1:])
        self._offsets = torch.cat([offsets[:, 1:], self._coordinates.detach().cpu().amax(0) - positions], 1)
        return (), inputs

    def mark_cache(self, _model: torch.nn.Module, _args: Any, output: Any) -> None:
        self._coordinates = None
        cache = _cache_in(output.values() if isinstance(output, dict) else output or ())
        if cache is not None:
            setattr(cache, _OFFSETS, self._offsets)

    def _text_positions(self, inputs: dict[str, Any], slots: int, tokens: int) -> Tensor:
        """Those that the model would use. Qwen-VL's position_ids hold them only if they have 4 rows."""
        given, mask = inputs.get("position_ids"), inputs.get("attention_mask")
        if given is not None and (given.dim() == 2 or len(given) == 4):
            return given if given.dim() == 2 else given[0]
        if self.placer.merge and isinstance(mask, Tensor) and mask.dim() == 2:
            return (mask.long().cumsum(1) - 1).clamp(min=0)[:, -tokens:]
        return torch.arange(slots, slots + tokens)


def _history(inputs: dict[str, Any], batch: int) -> tuple[int, Tensor]:
    """How many slots the cache holds, and their offsets after a column of 0, as [batch, 1 + slot]."""
    cache = _cache_in(inputs.values())
    slots = 0 if cache is None else int(cache.get_seq_length())
    offsets = getattr(cache, _OFFSETS, None) if slots else None
    if offsets is None:
        return slots, torch.zeros(batch, 1 + slots, dtype=torch.float64)
    return slots, torch.nn.functional.pad(offsets[:, :slots], (1, 0)).repeat_interleave(batch // len(offsets), 0)
