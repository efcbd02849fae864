"""What a model gives back, whole or as it grows."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Protocol

from polyrope import _vlm
from polyrope._core import Error


@dataclass(frozen=True)
class Mark:
    """A box or a point that an answer names, in pixels of the latest image, upright and at its original size."""

    label: str
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, as Pillow's crop() takes them. A point has no size."""

    @property
    def is_point(self) -> bool:
        return self.box[:2] == self.box[2:]


@dataclass(frozen=True)
class Answer:
    """str(answer) is its text."""

    text: str
    ids: list[int] = field(repr=False)
    """The generated tokens, a stop token included."""
    logprobs: list[float] = field(repr=False)
    """The natural log of the model's probability of each."""
    finished: bool
    """False if a limit on tokens cut it short."""
    stop_string: str
    """The one of `stop` that ended it, if any."""
    marks: list[Mark]
    warning: str
    """Not empty if there is reason to doubt the answer. It is also issued as a UserWarning."""
    prompt_ids: list[int] = field(repr=False)
    """The whole conversation before the answer."""
    reused_tokens: int
    """How many of those were in the cache already."""
    visual_tokens: int
    """The tokens of the question's images and videos."""
    encoded_pictures: int
    """How many images, tiles and video steps had to be encoded."""
    seconds_to_first_token: float
    tokens_per_second: float

    def __str__(self) -> str:
        return self.text


def answer_of(given: _vlm.Answer) -> Answer:
    values = {each.name: getattr(given, each.name) for each in fields(Answer)}
    values["marks"] = [Mark(mark.label, mark.box) for mark in given.marks]
    if given.warning:
        warnings.warn(given.warning, stacklevel=3)
    return Answer(**values)


class Source(Protocol):
    """An answer in the making. close() may come from any thread, and next() or get() then raises an Error."""

    def next(self) -> str | None: ...
    def get(self) -> _vlm.Answer: ...
    def close(self) -> None: ...


@dataclass
class _Progress:
    source: Source
    closed: bool = False
    answer: Answer | None = None


def _pieces_of(progress: _Progress) -> Iterator[str]:
    """A generator, since Ctrl-C can then come nowhere but inside its `try`."""
    try:
        while not progress.closed and (piece := progress.source.next()) is not None:
            yield piece
        if not progress.closed:
            progress.answer = answer_of(progress.source.get())
    except Error:
        if not progress.closed:
            raise
    finally:
        progress.source.close()


class Stream:
    """An answer's text, in pieces of whole characters. Closing it, dropping it or any error stops the work."""

    def __init__(self, source: Source) -> None:
        self._progress = _Progress(source)
        self._pieces = _pieces_of(self._progress)

    def __iter__(self) -> Iterator[str]:
        return self._pieces

    def __next__(self) -> str:
        return next(self._pieces)

    @property
    def answer(self) -> Answer:
        """The whole answer. It waits for any pieces that have not been read."""
        deque(self._pieces, maxlen=0)
        if self._progress.answer is None:
            raise Error("the stream was closed before its answer ended")
        return self._progress.answer

    def close(self) -> None:
        """Any thread may call it."""
        self._progress.closed = True
        self._progress.source.close()

    def __enter__(self) -> Stream:  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
