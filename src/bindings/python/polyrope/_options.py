"""The keywords that every call for an answer takes."""

import json
import random
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from polyrope import _vlm


class Options(TypedDict, total=False):
    """None stands for the default. Answers are greedy unless temperature, top_k, top_p, min_p or seed is given."""

    max_tokens: int | None
    stop: str | Sequence[str] | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    seed: int | None
    max_pixels: int | None
    merge_patches: bool | None
    template_variables: Mapping[str, Any] | None


def options_of(keywords: Options) -> _vlm.AnswerOptions:
    if unknown := keywords.keys() - Options.__optional_keys__:
        raise TypeError(f"there is no option {min(unknown)}; the options are {', '.join(Options.__annotations__)}")
    given: dict[str, Any] = {name: value for name, value in keywords.items() if value is not None}
    if given.keys() & {"top_k", "top_p", "min_p", "seed"}:
        given.setdefault("temperature", 1)
    if given.get("temperature") and "seed" not in given:
        given["seed"] = random.getrandbits(64)
    if isinstance(given.get("stop"), str):
        given["stop"] = [given["stop"]]
    if "template_variables" in given:
        given["template_variables"] = json.dumps({**given["template_variables"]})

    options = _vlm.AnswerOptions()
    for name, value in given.items():
        try:
            setattr(options if hasattr(options, name) else options.sampling, name, value)
        except TypeError:
            raise TypeError(f"{name} cannot be {value!r}") from None
    return options
