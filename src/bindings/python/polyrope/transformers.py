"""polyrope as an attention implementation of transformers.

Call `register()`, then load a model with `attn_implementation="polyrope"`. The model rotates its queries and keys
and keeps its own cache, as it does for any implementation. The masks are those that it would give to SDPA.
"""

import sys
import threading
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import sdpa_mask

from polyrope._core import Context, Error, Mask, Type, attend

__all__ = ["register"]

# Arguments that would change the result, and what they ask for.
_UNSUPPORTED = {
    "position_bias": "a bias on the scores",
    "head_mask": "masked heads",
    "indices": "sparse attention",
    "block_indices": "sparse attention",
    "cache": "a paged cache",
}


def register(name: str = "polyrope", *, precision: Type | None = None) -> None:
    """Makes `name` an attn_implementation. By default the products are in bf16 for a bf16 model, else in f32."""
    AttentionInterface.register(name, _Attention(precision))
    AttentionMaskInterface.register(name, _make_mask)


def _refuse(what: str, remedy: str = 'use attn_implementation="eager"') -> Error:
    return Error(f"polyrope's attention does not support {what}: {remedy}")


def _make_mask(*arguments: Any, config: Any = None, **options: Any) -> torch.Tensor | None:
    # A model with attention of its own would never call ours, and would misread this mask without a word.
    model_code = sys.modules.get(type(config).__module__.replace(".configuration_", ".modeling_"))
    if model_code and ".modeling_" in model_code.__name__ and not hasattr(model_code, "ALL_ATTENTION_FUNCTIONS"):
        raise _refuse(f"{config.model_type}, whose attention cannot be replaced")
    return sdpa_mask(*arguments, config=config, **options)


def _seen(mask: torch.Tensor) -> torch.Tensor:
    """A boolean or additive [batch, 1, query, key] mask as booleans."""
    if mask.dim() != 4 or mask.shape[1] != 1:
        raise _refuse(f"an attention_mask of shape {list(mask.shape)}", "give [batch, 1, query, key], for all heads")
    if mask.dtype == torch.bool:
        return mask[:, 0]
    seen = mask == 0
    if not mask.is_floating_point() or not (seen | (mask <= torch.finfo(mask.dtype).min)).all():
        raise _refuse("an attention_mask that biases the scores", "give booleans, or 0 and -inf")
    return seen[:, 0]


def _token_major(x: torch.Tensor, sequence: int) -> torch.Tensor:
    """One sequence of a [batch, head, token, channel] tensor as a [token, head, channel] view."""
    (batch, heads, tokens, channels), (batch_stride, head_stride, token_stride, channel_stride) = x.shape, x.stride()
    if channel_stride != 1:
        return x[sequence % batch].transpose(0, 1).contiguous()
    # One call in place of two, which shows in decode.
    first = x.storage_offset() + sequence % batch * batch_stride
    return x.as_strided((tokens, heads, channels), (token_stride, head_stride, 1), first)


class _Attention(threading.local):
    """Has a context for each calling thread, of as many threads as PyTorch uses."""

    def __init__(self, precision: Type | None) -> None:
        self._precision = precision
        self._cpu = Context(threads=1)

    def __call__(
        self,
        module: torch.nn.Module,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        attention_mask: torch.Tensor | None,
        dropout: float = 0.0,
        scaling: float | None = None,
        is_causal: bool | None = None,
        **options: Any,
    ) -> tuple[torch.Tensor, None]:
        _require_supported(dropout, options)
        if self._cpu.threads != torch.get_num_threads():
            self._cpu = Context(threads=torch.get_num_threads())
        batch, _, queries, _ = query.shape
        batch = max(batch, key.shape[0])

        if attention_mask is not None:
            masks = [
                Mask.dense(rows.contiguous()) for rows in _seen(attention_mask).expand(batch, queries, key.shape[2])
            ]
        elif queries > 1 and (getattr(module, "is_causal", True) if is_causal is None else is_causal):
            # transformers leaves the mask out only if the queries come first. Later keys are a static cache's padding.
            key, value = key[:, :, :queries], value[:, :, :queries]
            masks = [Mask.causal()] * batch
        else:
            masks = [Mask.none()] * batch
        if (boundaries := options.get("cu_seq_lens_k")) is not None:
            masks = [mask.with_segments(boundaries.tolist()) for mask in masks]

        sinks = options.get("s_aux", options.get("sinks"))
        results = [
            attend(
                self._cpu, _token_major(query, index), _token_major(key, index), _token_major(value, index),
                mask=mask, scale=scaling, precision=self._precision, soft_cap=options.get("softcap"),
                sinks=None if sinks is None else sinks.float(),
            )
            for index, mask in enumerate(masks)
        ]  # fmt: skip
        return (results[0].unsqueeze(0) if batch == 1 else torch.stack(results)), None


def _require_supported(dropout: float, options: dict[str, Any]) -> None:
    if dropout:
        raise _refuse(f"dropout ({dropout})", "call model.eval()")
    if options.get("output_attentions"):
        raise _refuse("output_attentions, as it makes no score matrix")
    for name, meaning in _UNSUPPORTED.items():
        if options.get(name) is not None:
            raise _refuse(f"{name} ({meaning})")
    of_queries, of_keys = options.get("cu_seq_lens_q"), options.get("cu_seq_lens_k")
    if of_queries is not of_keys and (of_queries is None or of_keys is None or not torch.equal(of_queries, of_keys)):
        raise _refuse("cu_seq_lens_q that differ from cu_seq_lens_k", "give an attention_mask")
