"""From Python's strings, images, paths and dicts to a question or a list of messages."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from polyrope import _vlm
from polyrope._core import Error
from polyrope._images import is_pillow, pixels_of_array, pixels_of_pillow

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class Video:
    """A video file, or a folder of frames. What is left out takes the model's own value."""

    source: str | os.PathLike[str]
    _: KW_ONLY
    fps: float | None = None
    """The frames to take for each second."""
    max_frames: int | None = None
    max_pixels: int | None = None
    """The largest area of a frame, once resized."""
    folder_fps: float | None = None
    """The rate at which a folder's frames were taken."""
    total_tokens: int | None = None
    """Frames shrink until all of them fit in this many tokens."""


Part: TypeAlias = "str | os.PathLike[str] | NDArray[Any] | Image | Video"
Question: TypeAlias = "Part | Sequence[Part]"
Messages: TypeAlias = Sequence[Mapping[str, Any]]
# In a union of two kinds of list, mypy could not infer the type of [image, "text"].
QuestionOrMessages: TypeAlias = "Part | Sequence[Part | Mapping[str, Any]]"

_SOURCE_KEYS = ("image", "image_url", "video", "video_url", "url", "path")


def _is_list(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray | memoryview)


def parts_of(question: object) -> _vlm.Parts:
    parts = _vlm.Parts()
    for part in question if _is_list(question) else [question]:
        if isinstance(part, str):
            parts.add_text(_checked(part))
        elif isinstance(part, os.PathLike):
            parts.add_file(part)
        elif isinstance(part, np.ndarray):
            parts.add_pixels(pixels_of_array(part))
        elif is_pillow(part):
            parts.add_pixels(pixels_of_pillow(part))
        elif isinstance(part, Video):
            parts.add_video(**vars(part))
        else:
            hint = "; messages go in a list of their own, and a Chat takes them in restart()"
            raise TypeError(
                "a part of a question must be a str, a pathlib.Path, a Pillow image, a NumPy array or a Video, "
                f"not {type(part).__name__}{hint if isinstance(part, Mapping) else ''}"
            )
    return parts


def messages_of(messages: object) -> _vlm.Messages:
    """The C++ parser reads them as JSON, in which a unique text stands for each of Python's objects."""
    objects: dict[str, _vlm.Parts] = {}

    def as_json(part: object) -> object:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        given = _object_in(part) if isinstance(part, Mapping) else part
        if given is None:
            return part
        objects[key := uuid.uuid4().hex] = parts_of([given])
        return as_json(key)

    def with_plain_parts(message: object) -> object:
        if not isinstance(message, Mapping):
            raise TypeError(f"a message must be a dict with a role and content, not {type(message).__name__}")
        content = message.get("content")
        return {**message, "content": [as_json(part) for part in content] if _is_list(content) else content}

    if not _is_list(messages):
        raise TypeError(f"messages must be a list of dicts, not {type(messages).__name__}")
    text = json.dumps([with_plain_parts(message) for message in messages], ensure_ascii=False)
    return _vlm.parse_messages(_checked(text), objects)


def request_of(question: object) -> _vlm.Parts | _vlm.Messages:
    is_messages = _is_list(question) and len(question) > 0 and isinstance(question[0], Mapping)
    return messages_of(question) if is_messages else parts_of(question)


def _object_in(part: Mapping[str, Any]) -> object:
    """The image, path or video in a part such as {"type": "image", "image": ...}. None if it holds only text."""
    key = next((key for key in _SOURCE_KEYS if key in part), "")
    source = part.get(key)
    if isinstance(source, Mapping):  # OpenAI's {"url": ..., "detail": ...}
        part, key, source = {**source, **part, key: None}, "url", source.get("url")
    if source is None or isinstance(source, str):
        return None
    for name, value in part.items():
        if name not in ("type", "detail", key) and value is not None:
            raise Error(f'"{name}" is not supported in this part; give max_pixels to the call, or use Video(...)')
    is_video = part.get("type") in ("video", "video_url") and not isinstance(source, Video)
    if is_video and not isinstance(source, os.PathLike):
        raise TypeError(f"a video must be a pathlib.Path or a Video, not {type(source).__name__}")
    return Video(source) if is_video else source


def _checked(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise Error(f"the text is not valid Unicode: {error}") from None
    return text
