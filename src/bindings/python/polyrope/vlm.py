"""Language and vision-language models, run from unconverted Hugging Face checkpoints."""

from __future__ import annotations

import itertools
import os
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Literal

try:
    from polyrope import _vlm
except ImportError as error:
    raise ImportError(
        f"polyrope's Model and Chat cannot load their compiled module: {error}\n"
        "They need OpenCV, FFmpeg, libcurl and more, so the usual wheel leaves them out. Install the packages that\n"
        "docs/python.md lists, and then:\n"
        "    pip install . --config-settings cmake.define.POLYROPE_CORE_ONLY=OFF"
    ) from error

from polyrope._answers import Answer, Mark, Stream, answer_of
from polyrope._background import Job
from polyrope._core import Convention, Error
from polyrope._options import Options, options_of
from polyrope._questions import Messages, Part, Question, QuestionOrMessages, Video, messages_of, parts_of, request_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Answer", "Chat", "Mark", "Messages", "Model", "Options", "Part", "Question", "Stream", "Video"]


def _show_on_terminal(step: str, done: int, total: int) -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        line = "" if done == total else f"{step}: {100 * done // total}%"
        print("\r\x1b[K", *filter(str.isprintable, line), sep="", end="\r", file=sys.stderr, flush=True)


class Model:
    """A model's weights, and the engine that answers with them. Calls from several threads step together."""

    def __init__(self, loaded: _vlm.Model) -> None:
        if not isinstance(loaded, _vlm.Model):
            raise TypeError("make a Model with Model.load(name_or_folder)")
        self._loaded = loaded

    @classmethod
    def load(
        cls,
        name_or_folder: str | os.PathLike[str],
        *,
        precision: Literal["f32", "bf16", "int8", "int4"] | None = None,
        attention: Literal["f32", "bf16", "int8"] | None = None,
        cache: Literal["f32", "bf16", "f16", "int8"] | None = None,
        threads: int = 0,
        revision: str = "main",
        default_processor: bool = False,
        chat_template: str | os.PathLike[str] | None = None,
        raw: bool = False,
        max_running: int = 8,
        max_context: int = 32768,
        prefix_budget: int = 1 << 30,
        progress: Callable[[str, int, int], object] | None = _show_on_terminal,
    ) -> Model:
        """Loads a checkpoint from a folder, or by its Hugging Face id, which is downloaded if need be.

        The options up to `raw` are polyrope-vlm's flags. The engine works on `max_running` questions at once, of
        `max_context` tokens each, and keeps `prefix_budget` bytes of prompts and encoded images for later ones.
        progress(step, done, total) is called on another thread.
        """
        name = os.fspath(name_or_folder)
        settings = _vlm.LoadSettings(
            precision=precision,
            attention=attention,
            cache=cache,
            threads=threads,
            revision=revision,
            default_processor=default_processor,
            chat_template=chat_template,
            raw=raw,
            max_running=max_running,
            max_context=max_context,
            prefix_budget=prefix_budget,
        )
        report = progress or (lambda *_: None)
        # On a thread, since a stalled download cannot be interrupted, but can be left behind.
        job = Job(lambda cancellation, _: _vlm.Model.load(name, settings, cancellation, report, warnings.warn), 0)
        with closing(job):
            return cls(job.get())

    def generate(self, question: QuestionOrMessages, **options: Unpack[Options]) -> Answer:
        """Answers a question, such as [image, "What is this?"], or a list of messages in OpenAI's form."""
        with closing(self._submit(question, options)) as request:
            return answer_of(request.get())

    def stream(self, question: QuestionOrMessages, **options: Unpack[Options]) -> Stream:
        """As generate(), a piece at a time. The model does not wait for the reader."""
        return Stream(self._submit(question, options))

    def generate_each(self, questions: Iterable[QuestionOrMessages], **options: Unpack[Options]) -> Iterator[Answer]:
        """Yields the answers in order, as map() would, but works on several at once.

        It takes only a few questions ahead. A bad one raises in its turn, after the answers before it.
        """
        if isinstance(questions, str):
            raise TypeError("questions must be a list or another iterable of questions, not one str")
        requests: deque[_vlm.Request] = deque()
        submitted = (self._submit(question, options) for question in questions)

        def answers_beyond(kept: int) -> Iterator[Answer]:
            while len(requests) > kept:
                with closing(requests.popleft()) as request:
                    answer = answer_of(request.get())
                yield answer

        try:
            for number in itertools.count(1):
                try:
                    requests.append(next(submitted))
                except StopIteration:
                    break
                except Exception as error:
                    yield from answers_beyond(0)
                    if type(error) in (Error, TypeError):
                        raise type(error)(f"question {number}: {error}") from None
                    raise
                # More than can run, so that short answers are replaced while the oldest goes on.
                yield from answers_beyond(4 * self._loaded.max_running)
            yield from answers_beyond(0)
        finally:
            for request in requests:
                request.close()

    @property
    def precision(self) -> str:
        return self._loaded.precision

    @property
    def weight_bytes(self) -> int:
        return self._loaded.weight_bytes

    @property
    def sampling(self) -> Options:
        """What the checkpoint recommends, for generate(question, **model.sampling)."""
        sampling = self._loaded.sampling()
        names = [name for name in Options.__annotations__ if name != "seed" and hasattr(sampling, name)]
        return {name: getattr(sampling, name) for name in names}  # type: ignore[return-value]

    @property
    def convention(self) -> Convention:
        """The language model's positions."""
        return self._loaded.convention()

    def with_convention(self, convention: Convention) -> Model:
        """The same weights under another axis split, scaling or placement, with an engine of its own."""
        return Model(self._loaded.with_convention(convention))

    def _submit(self, question: QuestionOrMessages, keywords: Options) -> _vlm.Request:
        options = options_of(keywords)
        return _vlm.Request(self._loaded, request_of(question), options)


class Chat:
    """A conversation that keeps its KV cache. It refuses a second caller. A turn that fails is not added."""

    def __init__(self, model: Model, *, system: str | None = None) -> None:
        self._chat = _vlm.Chat(_loaded_of(model), system, None)

    @classmethod
    def load(cls, file: str | os.PathLike[str], model: Model, *, system: str | None = None) -> Chat:
        """Carries on from a file of save(), with nothing encoded or read again. `system` must be the saved one."""
        chat = cls.__new__(cls)
        chat._chat = _vlm.Chat(_loaded_of(model), system, file)
        return chat

    def ask(self, question: Question | None = None, **options: Unpack[Options]) -> Answer:
        """Adds the question and its answer. With no question, it answers the messages that restart() was given."""
        parts = None if question is None else parts_of(question)
        return answer_of(self._chat.ask(parts, options_of(options), _vlm.Cancellation(), None))

    def stream(self, question: Question | None = None, **options: Unpack[Options]) -> Stream:
        """As ask(). The model works only while the stream is read, and the turn is added once it has ended."""
        parts, settings = None if question is None else parts_of(question), options_of(options)
        return Stream(Job(lambda cancellation, emit: self._chat.ask(parts, settings, cancellation, emit)))

    def restart(self, messages: Messages = ()) -> None:
        """Starts anew, from these messages. What they share with the last conversation is still reused."""
        self._chat.restart(messages_of(messages) if len(messages) else None)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes the conversation, its images and its KV cache, and replaces the file atomically."""
        self._chat.save(file)


def _loaded_of(model: Model) -> _vlm.Model:
    if not isinstance(model, Model):
        raise TypeError(f"a Chat needs a Model, as from Model.load(), not {type(model).__name__}")
    return model._loaded
