"""polyrope in transformers: `apply()` gives a model another convention, and `register()` gives it our attention.

Call `register()`, then load a model with `attn_implementation="polyrope"`. The model rotates its queries and keys
and keeps its own cache, as it does for any implementation. The masks are those that it would give to SDPA.
"""

import sys
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import sdpa_mask

from polyrope._apply import apply
from polyrope._contexts import torch_context
from polyrope._core import Error, Mask, Type, attend_batch

__all__ = ["apply", "register"]

# Arguments that would change the result, and what they ask for.
_UNSUPPORTED = {
    "position_bias": "a bias on the scores",
    "head_mask": "masked heads",
    "indices": "sparse attention",
    "block_indices": "sparse attention",
    "cache": "a paged cache",
}
_CHECKED = frozenset([*_UNSUPPORTED, "output_attentions", "cu_seq_lens_q", "cu_seq_lens_k"])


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


class _Attention:
    def __init__(self, precision: Type | None) -> None:
        self._precision = precision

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
        # Decode calls this for every layer with cold caches, so each step here shows.
        if dropout or not _CHECKED.isdisjoint(options):
            _require_supported(dropout, options)

        masks: list[Mask] | Mask | None = None
        queries = query.size(2)
        if attention_mask is not None:
            seen = _seen(attention_mask).expand(max(len(query), len(key)), queries, key.size(2))
            masks = [Mask.dense(rows.contiguous()) for rows in seen]
        elif queries > 1 and (getattr(module, "is_causal", True) if is_causal is None else is_causal):
            # transformers leaves the mask out only if the queries come first. Later keys are a static cache's padding.
            key, value = key[:, :, :queries], value[:, :, :queries]
            masks = Mask.causal()
        if (ends := options.get("cu_seq_lens_k")) is not None:
            each = masks if isinstance(masks, list) else [masks or Mask.none()] * max(len(query), len(key))
            masks = [mask.with_segments(ends.tolist()) for mask in each]
        if query.stride(3) != 1 or key.stride(3) != 1 or value.stride(3) != 1:
            query, key, value = query.contiguous(), key.contiguous(), value.contiguous()
        if (sinks := options.get("s_aux", options.get("sinks"))) is not None:
            sinks = sinks.float()
        return attend_batch(
            torch_context(), query, key, value, masks, scaling, self._precision, options.get("softcap"), sinks
        ), None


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
