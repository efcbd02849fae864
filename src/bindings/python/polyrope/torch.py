"""Rotation and attention as PyTorch operators, with autograd and torch.compile, and a module that holds a design.

Tensors are [batch, token, head, channel], or the same without the batch. Coordinates are [token, axis], or with
a batch before that.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from polyrope import _core
from polyrope._contexts import torch_context
from polyrope._core import Angles, Convention, Error, Mask, RotaryTable, Type

__all__ = ["Rotary", "attend", "rotate"]


class Rotary(torch.nn.Module):
    """One layer's table of a convention. With `learn`, its frequencies are trained; those that are 0 stay 0."""

    def __init__(self, convention: Convention, *, layer: int | None = None, learn: bool = False) -> None:
        super().__init__()
        if layer is None and convention.layers_differ:
            raise Error(f"the layers of {convention.name} have different rotary tables: give layer=N")
        table = convention.table(layer=layer)
        stretched = convention.table(layer=layer, length=2.0**40)
        self.depends_on_length = bool((stretched.frequencies != table.frequencies).any())
        self.design = json.dumps([convention.to_json(), layer])
        self.gain = table.gain
        # Integers, so that casting the module to a narrower type does not round them.
        self.register_buffer("initial_bits", torch.tensor(table.frequencies).view(torch.int64), persistent=False)
        # Frequencies span many orders of magnitude, so each is learned as a factor.
        self.log_factors = torch.nn.Parameter(torch.zeros(table.frequencies.shape)) if learn else None

    @property
    def frequencies(self) -> Tensor:
        """In radians per unit, as float64 [axis, pair]. If they depend on the length, those of a short input."""
        return self._with_factors(self.initial_bits.view(torch.float64))

    def frequencies_at(self, coordinates: Tensor) -> Tensor:
        """The frequencies for these coordinates, whose length is the largest of them + 1."""
        if coordinates.shape[-1] != (axes := len(self.initial_bits)):
            raise Error(f"coordinates have {coordinates.shape[-1]} columns, but the convention has {axes} axes")
        if not self.depends_on_length or coordinates.numel() == 0:
            return self.frequencies
        convention, layer = _convention(self.design)
        table = convention.table(layer=layer, length=coordinates.max().item() + 1)
        return self._with_factors(torch.tensor(table.frequencies, device=self.initial_bits.device))

    def _with_factors(self, frequencies: Tensor) -> Tensor:
        return frequencies if self.log_factors is None else frequencies * self.log_factors.double().exp()

    def forward(self, coordinates: Tensor) -> tuple[Tensor, Tensor]:
        """Each pair's cos and sin, times the gain, as float32 [..., token, pair], on any device with float64."""
        angles = coordinates.double() @ self.frequencies_at(coordinates)
        return (self.gain * angles.cos()).float(), (self.gain * angles.sin()).float()

    def convention(self) -> Convention:
        """The convention with the present frequencies."""
        initial, _ = _convention(self.design)
        if self.log_factors is None:
            return initial
        if initial.layers_differ or self.gain != 1 or self.depends_on_length:
            raise Error("frequencies can be saved only with one table, no gain and no scaling that follows the length")
        design = json.loads(initial.to_json())
        design["rotary"] |= {"axes": initial.axes, "frequencies": self.frequencies.tolist()}
        for split in ("sections", "order", "ladder", "pair_axes"):
            design["rotary"].pop(split, None)
        design["scaling"] = {"type": "none"}
        saved = Convention.from_json(json.dumps(design))
        if saved.table().pairs != _table(self.design).pairs:
            raise Error("frequencies cannot be saved for a pairing that follows the axis split")
        return saved


def rotate(x: Tensor, coordinates: Tensor, rotary: Rotary) -> Tensor:
    """A rotated copy of queries or keys."""
    _require_shapes(x)
    coordinates = _coordinates_of(x, coordinates)
    frequencies = rotary.frequencies_at(coordinates)
    _refuse_forward_mode(x, coordinates, frequencies)
    return _rotate(x.flatten(0, -3), coordinates, frequencies, rotary.design).view(x.shape)


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    coordinates: Tensor,
    rotary: Rotary,
    *,
    causal: bool = False,
    window: int = 0,
    segments: Sequence[int] | Tensor | None = None,
    scale: float | None = None,
    bf16: bool = False,
) -> Tensor:
    """Self-attention on unrotated tensors. `window` and `segments` count each sequence's tokens, as a Mask's do.

    The products are in bf16 if `bf16` is set or all three tensors are.
    """
    _require_shapes(q, k, v)
    coordinates = _coordinates_of(k, coordinates)
    frequencies = rotary.frequencies_at(coordinates)
    _refuse_forward_mode(q, k, v, coordinates, frequencies)
    tokens = k.shape[-3]
    ends = [0, tokens] if segments is None else [int(end) for end in segments]
    if len(ends) < 2 or ends[0] != 0 or ends[-1] != tokens:
        raise Error(f"segments are {ends}, but must rise from 0 to a sequence's {tokens} tokens, as cu_seqlens do")
    out, _ = _attend(
        q.flatten(0, -3), k.flatten(0, -3), v.flatten(0, -3), coordinates, frequencies,
        rotary.design, causal, window, ends, k.shape[0] if k.dim() == 4 else 1, scale, bf16,
    )  # fmt: skip
    return out.view(*q.shape[:-1], v.shape[-1])


def _require_shapes(*tensors: Tensor) -> None:
    if any(x.dim() not in (3, 4) or x.shape[:-2] != tensors[0].shape[:-2] for x in tensors):
        shapes = ", ".join(str(list(x.shape)) for x in tensors)
        raise Error(f"tensors need [batch, token, head, channel] and the same tokens, but have {shapes}")


def _refuse_forward_mode(*tensors: Tensor) -> None:
    """PyTorch would take a registered operator's tangent to be 0."""
    if any(unpack_dual(x).tangent is not None for x in tensors):
        raise Error("rotate() and attend() have no forward-mode derivative: use backward()")


def _coordinates_of(x: Tensor, coordinates: Tensor) -> Tensor:
    """As float64 [token, axis], for a batch as one run of tokens."""
    coordinates = torch.as_tensor(coordinates, dtype=torch.float64)
    if coordinates.dim() == 3 and len(coordinates) == 1:
        coordinates = coordinates[0]
    if coordinates.shape[:-1] not in (x.shape[:-2], x.shape[-3:-2]):
        raise Error(f"coordinates have the shape {list(coordinates.shape)}, but need [{x.shape[-3]} tokens, axis]")
    return coordinates.expand(*x.shape[:-2], -1).flatten(0, -2)


@functools.lru_cache(maxsize=64)
def _convention(design: str) -> tuple[Convention, int | None]:
    """An operator takes no objects, so a Rotary passes its convention and layer as text."""
    text, layer = json.loads(design)
    return Convention.from_json(text), layer


@functools.lru_cache(maxsize=64)
def _table(design: str) -> RotaryTable:
    convention, layer = _convention(design)
    return convention.table(layer=layer)


def _angles(coordinates: Tensor, frequencies: Tensor, design: str) -> Angles:
    return Angles(_table(design).with_frequencies(frequencies.detach().numpy()), coordinates.detach().numpy())


def _plain(x: Tensor) -> Tensor:
    return x.detach() if x.stride(-1) == 1 else x.detach().contiguous()


def _mask(causal: bool, window: int, ends: list[int], batch: int) -> Mask:
    mask = Mask.sliding(window) if window else (Mask.causal() if causal else Mask.none())
    return mask.with_segments([0] + [sequence * ends[-1] + end for sequence in range(batch) for end in ends[1:]])


@torch.library.custom_op("polyrope::rotate", mutates_args=(), device_types="cpu")
def _rotate(x: Tensor, coordinates: Tensor, frequencies: Tensor, design: str) -> Tensor:
    rotated = x.detach().clone(memory_format=torch.contiguous_format)
    _core.rotate(torch_context(), _angles(coordinates, frequencies, design), rotated)
    return rotated


@torch.library.custom_op("polyrope::angle_gradient", mutates_args=(), device_types="cpu")
def _angle_gradient(x: Tensor, x_grad: Tensor, frequencies: Tensor, design: str) -> Tensor:
    gradient = torch.zeros(len(x), frequencies.shape[1], dtype=torch.float32)
    _core.add_angle_gradient(torch_context(), _table(design), _plain(x), _plain(x_grad), gradient)
    return gradient


@torch.library.custom_op("polyrope::attend", mutates_args=(), device_types="cpu")
def _attend(
    q: Tensor, k: Tensor, v: Tensor, coordinates: Tensor, frequencies: Tensor, design: str,
    causal: bool, window: int, ends: list[int], batch: int, scale: float | None, bf16: bool,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    out, log_sum_exp = _attend_results(q, k, v)
    _core.attend(
        torch_context(), _plain(q), _plain(k), _plain(v), _angles(coordinates, frequencies, design), out=out, scale=scale,
        mask=_mask(causal, window, ends, batch), precision=Type.BF16 if bf16 else None, log_sum_exp=log_sum_exp,
    )  # fmt: skip
    return out, log_sum_exp


@torch.library.custom_op("polyrope::attend_backward", mutates_args=(), device_types="cpu")
def _attend_backward(
    q: Tensor, k: Tensor, v: Tensor, coordinates: Tensor, frequencies: Tensor, out: Tensor, log_sum_exp: Tensor,
    out_grad: Tensor, design: str, causal: bool, window: int, ends: list[int], batch: int, scale: float | None,
    bf16: bool,
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    gradients = _attend_gradients(q, k, v)
    _core.attend_backward(
        torch_context(), _plain(q), _plain(k), _plain(v), _angles(coordinates, frequencies, design),
        _plain(out), log_sum_exp.detach(), _plain(out_grad), *gradients,
        mask=_mask(causal, window, ends, batch), scale=scale, precision=Type.BF16 if bf16 else None,
    )  # fmt: skip
    return gradients


def _attend_results(q: Tensor, k: Tensor, v: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return q.new_empty(*q.shape[:2], v.shape[2]), q.new_empty(q.shape[:2], dtype=torch.float32)


def _attend_gradients(q: Tensor, k: Tensor, v: Tensor, *_: object) -> tuple[Tensor, Tensor, Tensor]:
    return q.new_empty(q.shape), k.new_empty(k.shape), v.new_empty(v.shape)


def _position_gradients(
    wanted: tuple[bool, ...], coordinates: Tensor, frequencies: Tensor, design: str, *rotated: tuple[Tensor, Tensor]
) -> tuple[Tensor | None, Tensor | None]:
    """Those of the coordinates and the frequencies, from each rotated tensor with its gradient."""
    if not any(wanted):
        return None, None
    angles = sum(_angle_gradient(x, x_grad, frequencies, design).double() for x, x_grad in rotated)
    return angles @ frequencies.T, coordinates.T @ angles


def _save_rotation(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, ctx.design = inputs
    ctx.save_for_backward(*tensors)


def _rotation_gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    x, coordinates, frequencies = ctx.saved_tensors
    # The transpose of a rotation is that by the opposite angles.
    x_grad = _rotate(gradient, -coordinates, frequencies, ctx.design)
    positions = _position_gradients(ctx.needs_input_grad[1:3], coordinates, frequencies, ctx.design, (x, x_grad))
    return x_grad, *positions, None


def _save_attention(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:5], *output)
    ctx.mark_non_differentiable(output[1])
    ctx.options = inputs[5:]


def _attention_gradients(ctx: Any, out_grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    q, k, _v, coordinates, frequencies, _out, _sums = saved = ctx.saved_tensors
    q_grad, k_grad, v_grad = _attend_backward(*saved, out_grad, *ctx.options)
    positions = _position_gradients(
        ctx.needs_input_grad[3:5], coordinates, frequencies, ctx.options[0], (q, q_grad), (k, k_grad)
    )
    return q_grad, k_grad, v_grad, *positions, *[None] * len(ctx.options)


_rotate.register_fake(lambda x, *_: x.new_empty(x.shape))
_angle_gradient.register_fake(lambda x, _, table, *__: x.new_empty(x.shape[0], table.shape[1], dtype=torch.float32))
_attend.register_fake(_attend_results)
_attend_backward.register_fake(_attend_gradients)
_rotate.register_autograd(_rotation_gradients, setup_context=_save_rotation)
_attend.register_autograd(_attention_gradients, setup_context=_save_attention)
