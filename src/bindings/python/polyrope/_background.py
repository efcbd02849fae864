"""A blocking call of the compiled module, on a thread of its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from polyrope import _vlm

Result = TypeVar("Result")
Emit = Callable[[str], None]

_POLL_SECONDS = 0.1


class Job(Generic[Result]):
    """Runs work(cancellation, emit) as a generator would: it begins at the first next(), and waits at each emit()
    until the following one. So it cannot end, and change a conversation, behind its reader's back."""

    def __init__(self, work: Callable[[_vlm.Cancellation, Emit], Result], patience: float | None = None) -> None:
        """close() waits for the work to stop, for at most `patience` seconds."""
        self._patience = patience
        self._cancellation = _vlm.Cancellation()
        self._pieces: SimpleQueue[str | None] = SimpleQueue()
        self._resumes: SimpleQueue[None] = SimpleQueue()
        self._result: Future[Result] = Future()
        self._thread = threading.Thread(target=self._run, args=[work], name="polyrope", daemon=True)

    def next(self) -> str | None:
        """The next piece, or None after the last."""
        if self._thread.ident is None:
            self._thread.start()
        else:
            self._resumes.put(None)
        while True:
            with suppress(Empty):
                return self._pieces.get(timeout=_POLL_SECONDS)
            _vlm.require_usable()  # the thread is gone after a fork

    def get(self) -> Result:
        while not self._result.done():
            self.next()
        return self._result.result()

    def close(self) -> None:
        self._cancellation.set()
        self._resumes.put(None)
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(self._patience)

    def _emit(self, piece: str) -> None:
        self._pieces.put(piece)
        while not self._cancellation.is_set():
            with suppress(Empty):
                return self._resumes.get(timeout=_POLL_SECONDS)

    def _run(self, work: Callable[[_vlm.Cancellation, Emit], Result]) -> None:
        try:
            self._result.set_result(work(self._cancellation, self._emit))
        except BaseException as error:  # noqa: BLE001 (get() raises it again)
            self._result.set_exception(error)
        self._pieces.put(None)
